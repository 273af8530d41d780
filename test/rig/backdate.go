package rig

import (
	"regexp"
	"time"

	etcd "go.etcd.io/etcd/client/v3"

	"github.com/lifeboat/lifeboat/api"
)

var storedTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

// Backdate moves every time in an Interruption back, as if so long had passed. It writes straight into etcd,
// since the API server lets no one change a creation time.
func (c *Cluster) Backdate(interruption *api.Interruption, by time.Duration) {
	c.T.Helper()
	const layout = "2006-01-02T15:04:05"
	key := "/registry/" + api.GroupVersion.Group + "/" + api.Resource + "/" + interruption.Name
	c.Eventually(interruption.Name+" is backdated", func() bool {
		stored, err := c.plane.store.Get(c.Ctx, key)
		c.Must(err)
		if len(stored.Kvs) == 0 {
			return false
		}
		older := storedTime.ReplaceAllStringFunc(string(stored.Kvs[0].Value), func(stamp string) string {
			at, err := time.Parse(layout, stamp)
			c.Must(err)
			return at.Add(-by).Format(layout)
		})
		unchanged := etcd.Compare(etcd.ModRevision(key), "=", stored.Kvs[0].ModRevision)
		written, err := c.plane.store.Txn(c.Ctx).If(unchanged).Then(etcd.OpPut(key, older)).Commit()
		c.Must(err)
		return written.Succeeded
	})
}
