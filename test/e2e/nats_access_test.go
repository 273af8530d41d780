package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat/lifeboat/api"
	"github.com/lifeboat/lifeboat/test/rig"
)

// natsMust unwraps the making of a key or a certificate, which fails only if the test is wrong.
func natsMust[T any](made T, err error) T {
	if err != nil {
		panic(err)
	}
	return made
}

func natsFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// getsInAfterRotation starts with a file that the server refuses, and replaces its content with one that it takes.
func (r *natsReader) getsInAfterRotation(n *rig.NATS, path string, content []byte, mend string) {
	r.t.Helper()
	assert.Contains(r.t, fmt.Sprint(r.faults()), mend)
	r.run().isUnwell("cannot connect")
	require.NoError(r.t, os.WriteFile(path, content, 0o600))
	r.converses(n, "e")
}

func TestNATSSignsInWithAToken(t *testing.T) {
	t.Parallel()
	n := rig.StartNATS(t, func(o *server.Options) { o.Authorization = "s3cret" }, nats.Token("s3cret"))
	wrong := fmt.Sprint(openNATS(t, "", "--nats-url", n.URL, "--nats-token", "hunter2").faults())
	assert.Contains(t, wrong, "--nats-token")
	assert.NotContains(t, wrong, "hunter2")
	openNATS(t, "", "--nats-url", n.URL+"\n", "--nats-token", "s3cret\n").run().converses(n, "e")
}

func TestNATSSignsInWithARotatedNKey(t *testing.T) {
	t.Parallel()
	old, current := natsMust(nkeys.CreateUser()), natsMust(nkeys.CreateUser())
	public := natsMust(current.PublicKey())
	n := rig.StartNATS(t, func(o *server.Options) { o.Nkeys = []*server.NkeyUser{{Nkey: public}} }, nats.Nkey(public, current.Sign))
	file := natsFile(t, natsMust(old.Seed()))
	openNATS(t, "", "--nats-url", n.URL, "--nats-nkey-file", file).
		getsInAfterRotation(n, file, append(natsMust(current.Seed()), "\r\n"...), "current credentials")
}

func TestNATSSignsInWithARotatedCredentialsFile(t *testing.T) {
	t.Parallel()
	operator, resolver := natsMust(nkeys.CreateOperator()), &server.MemAccResolver{}
	newAccount := func(storage int64) nkeys.KeyPair {
		key := natsMust(nkeys.CreateAccount())
		claims := jwt.NewAccountClaims(natsMust(key.PublicKey()))
		claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: storage, Streams: storage, Consumer: storage}
		require.NoError(t, resolver.Store(claims.Subject, natsMust(claims.Encode(operator))))
		return key
	}
	system, account := newAccount(0), newAccount(jwt.NoLimit)
	credentials := func(expires time.Duration) []byte {
		key := natsMust(nkeys.CreateUser())
		claims := jwt.NewUserClaims(natsMust(key.PublicKey()))
		claims.Expires = time.Now().Add(expires).Unix()
		return natsMust(jwt.FormatUserConfig(natsMust(claims.Encode(account)), natsMust(key.Seed())))
	}
	n := rig.StartNATS(t, func(o *server.Options) {
		o.TrustedKeys, o.AccountResolver, o.SystemAccount = []string{natsMust(operator.PublicKey())}, resolver, natsMust(system.PublicKey())
	}, nats.UserCredentialBytes(credentials(time.Hour)))
	file := natsFile(t, credentials(-time.Hour))
	openNATS(t, "", "--nats-url", n.URL, "--nats-creds-file", file).getsInAfterRotation(n, file, credentials(time.Hour), "current credentials")
}

func TestNATSSignsInWithARotatedCertificate(t *testing.T) {
	t.Parallel()
	_, key, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	certify := func(name string) *x509.Certificate {
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
			NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		}
		return natsMust(x509.ParseCertificate(natsMust(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))))
	}
	inPEM := func(c *x509.Certificate) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
	}
	trusted, pool := certify("trusted"), x509.NewCertPool()
	pool.AddCert(trusted)
	mutual := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{trusted.Raw}, PrivateKey: key}},
		RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS12,
	}
	n := rig.StartNATS(t, func(o *server.Options) { o.TLSConfig, o.TLSVerify, o.TLSTimeout = mutual, true, 10 }, nats.Secure(mutual))

	assert.Contains(t, fmt.Sprint(openNATS(t, "", "--nats-url", "tls://"+n.Address).faults()), "--nats-ca-file")
	cert := natsFile(t, inPEM(certify("stranger")))
	keyFile := natsFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: natsMust(x509.MarshalPKCS8PrivateKey(key))}))
	openNATS(t, "", "--nats-url", n.URL, "--nats-ca-file", natsFile(t, inPEM(trusted)), "--nats-cert-file", cert, "--nats-key-file", keyFile).
		getsInAfterRotation(n, cert, inPEM(trusted), "--nats-cert-file")
}

// natsUsers reads the manual's server config, without the rights that match a pattern.
func natsUsers(t *testing.T, without string) []*server.User {
	page := natsMust(os.ReadFile("../../docs/nats.md"))
	config := regexp.MustCompile("(?s)```conf\n(.*?)```").FindSubmatch(page)[1]
	config = regexp.MustCompile(`user: \w+,`).ReplaceAll(config, []byte(`$0 password: "p/w",`))
	users := natsMust(server.ProcessConfigFile(natsFile(t, config))).Users
	for _, rights := range []*server.SubjectPermission{users[0].Permissions.Publish, users[0].Permissions.Subscribe} {
		rights.Allow = append(slices.DeleteFunc(rights.Allow, regexp.MustCompile(without).MatchString), "something.else")
	}
	return users
}

func TestNATSNeedsOnlyTheManualsPermissions(t *testing.T) {
	t.Parallel()
	const creating, dryRun = `CREATE`, `LIFEBOAT\.\*`
	// Each case is a user of one server, so that those who can create nothing find it all made.
	cases := map[string]string{
		"maker": dryRun, "onlooker": `STREAM.CREATE|^lifeboat|ACK|\.lifeboat`, "user": creating + "|" + dryRun, "least": creating + "|STREAM|" + dryRun,
		"mute": "^lifeboat.status", "deaf": "_INBOX", "forgetful": "ACK", "idle": "NEXT", "keepless": "STREAM.CREATE.LIFEBOAT_",
	}
	n := rig.StartNATS(t, func(o *server.Options) {
		o.Users = natsUsers(t, "^$")
		for name, without := range cases {
			user := natsUsers(t, without)[0]
			user.Username = name
			o.Users = append(o.Users, user)
		}
	}, nats.UserInfo("sender", "p/w"))
	as := func(user string) *natsReader {
		return openNATS(t, "", "--nats-url", "nats://"+user+":p%2Fw@"+n.Address)
	}

	early := as("user").run()
	early.isUnwell("cannot create stream LIFEBOAT: the NATS user may not publish to $JS.API.STREAM.CREATE.LIFEBOAT")
	early.stop()

	keepless := as("keepless").run()
	n.Publish(rig.Event{ID: "unkept", Node: "n"})
	keepless.records("unkept")
	keepless.answers(natsInterruption("unkept", api.Drained))
	keepless.until("the sender is told all the same", func() bool { return len(n.Statuses("unkept")) == 1 })
	keepless.isUnwell("statuses are not kept")
	keepless.stop()

	for i, user := range []string{"maker", "user", "least"} {
		r := as(user)
		require.NoError(t, r.source.Check(t.Context()), user)
		r.run().converses(n, user)
		n.PublishText("{}")
		r.until("the refusal is answered", func() bool { return len(n.Rejected()) == i+1 })
		r.stop()
		assert.Empty(t, slices.DeleteFunc(r.healthSoFar()[1:], func(err error) bool { return err == nil }), user)
	}
	assert.Len(t, natsKept(t, n, "LIFEBOAT_STATUS", "lifeboat.status.>"), 3)
	assert.Empty(t, as("user").faults())
	require.NoError(t, n.Conn.LastError(), "the sender was denied nothing")

	onlooker := as("onlooker")
	onlooker.dryRun = true
	onlooker.run().records("least")

	for user, lacks := range map[string]string{
		"mute": "publish to lifeboat.status.", "deaf": "subscribe to _INBOX.>", "idle": "publish to $JS.API.CONSUMER.MSG.NEXT.", "forgetful": "publish to $JS.ACK.>",
	} {
		r := as(user).run()
		r.until(user+" says what it lacks", func() bool {
			n.Publish(rig.Event{ID: user, Node: "n"})
			_, _ = r.source.Answer(t.Context(), r, natsInterruption(user, api.Drained))
			return strings.Contains(fmt.Sprint(r.healthSoFar()), "the NATS user may not "+lacks)
		})
		r.stop()
	}
}
