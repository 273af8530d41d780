package api

import "github.com/lifeboat/lifeboat/internal/setting"

// UnmarshalText reads a mode in any letter case.
func (m *Mode) UnmarshalText(text []byte) (err error) {
	*m, err = setting.OneOf(string(text), Modes()...)
	return err
}

// UnmarshalText reads an until in any letter case.
func (u *Until) UnmarshalText(text []byte) (err error) {
	*u, err = setting.OneOf(string(text), UntilReboot, UntilComplete, UntilManual)
	return err
}

// UnmarshalText reads an end in any letter case.
func (e *End) UnmarshalText(text []byte) (err error) {
	*e, err = setting.OneOf(string(text), Complete, Cancel)
	return err
}

// UnmarshalText reads a whenBlocked in any letter case.
func (w *WhenBlocked) UnmarshalText(text []byte) (err error) {
	*w, err = setting.OneOf(string(text), BlockedWait, BlockedCordon)
	return err
}
