package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

const startLimit = 3 * time.Minute

// plane is an etcd and a kube-apiserver. It can outlive a test, so it reports errors instead of ending one.
type plane struct {
	dir, address string
	cert, key    []byte
	admin        *rest.Config
	kube         kubernetes.Interface
	store        *etcd.Client
	flags        []string
	server       *Process
	baseline     snapshot
	undo         []func()
}

func startPlane(ctx context.Context) (*plane, error) {
	dir, err := os.MkdirTemp("", "lifeboat-rig-")
	if err != nil {
		return nil, err
	}
	p := &plane{dir: dir, undo: []func(){func() { _ = os.RemoveAll(dir) }}}
	for _, step := range []func(context.Context) error{p.startEtcd, p.configure, p.startServer} {
		if err := step(ctx); err != nil {
			p.stop()
			return nil, err
		}
	}
	return p, nil
}

func (p *plane) stop() {
	if p.server != nil {
		p.server.Kill()
	}
	for _, undo := range slices.Backward(p.undo) {
		undo()
	}
}

func (p *plane) file(name string) string { return filepath.Join(p.dir, name) }

func (p *plane) reserve(ctx context.Context) (string, error) {
	address, claim, err := reserve(ctx)
	if err == nil {
		p.undo = append(p.undo, func() { _ = claim.Close() })
	}
	return address, err
}

func (p *plane) startEtcd(ctx context.Context) error {
	address, err := p.reserve(ctx)
	if err != nil {
		return err
	}
	config := embed.NewConfig()
	config.Dir, config.LogLevel = p.file("etcd"), "fatal"
	config.UnsafeNoFsync, config.QuotaBackendBytes = true, 8<<30
	config.TickMs, config.ElectionMs = 20, 100 // a lone member still waits out an election
	config.ListenClientUrls = []url.URL{{Scheme: "http", Host: address}}
	config.AdvertiseClientUrls, config.ListenPeerUrls = config.ListenClientUrls, nil
	server, err := embed.StartEtcd(config)
	if err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	p.undo = append(p.undo, server.Close)
	select {
	case <-server.Server.ReadyNotify():
	case <-ctx.Done():
		return ctx.Err()
	}
	p.store = v3client.New(server.Server)
	p.undo = append(p.undo, func() { _ = p.store.Close() })
	p.flags = append(p.flags, "--etcd-servers=http://"+address)
	return nil
}

// configure writes what kube-apiserver reads, and makes the administrator's client.
func (p *plane) configure(ctx context.Context) (err error) {
	if p.address, err = p.reserve(ctx); err != nil {
		return err
	}
	if p.cert, p.key, err = cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil); err != nil {
		return err
	}
	token := rand.Text()
	p.flags = append(p.flags,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port(p.address),
		"--tls-cert-file="+p.file("cert"), "--tls-private-key-file="+p.file("key"),
		"--authorization-mode=RBAC", "--token-auth-file="+p.file("users"),
		"--service-account-issuer=https://"+p.address,
		"--service-account-key-file="+p.file("key"), "--service-account-signing-key-file="+p.file("key"),
		"--service-cluster-ip-range=10.96.0.0/24", "--endpoint-reconciler-type=none",
		// These two wait for controllers that do not run here.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--audit-policy-file="+p.file("audit-policy"), "--audit-log-path="+p.file(auditLog), "--audit-log-maxsize=100000",
	)
	p.admin = &rest.Config{
		Host: "https://" + p.address, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: p.cert},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	p.kube, err = kubernetes.NewForConfig(p.admin)
	return errors.Join(err,
		os.WriteFile(p.file("cert"), p.cert, 0o600),
		os.WriteFile(p.file("key"), p.key, 0o600),
		os.WriteFile(p.file("users"), []byte(token+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(p.file("audit-policy"), []byte(auditPolicy), 0o600),
		p.writeKubeconfig(p.file("kubeconfig"), p.address, token),
	)
}

func (p *plane) startServer(ctx context.Context) error {
	program, err := findTool("kube-apiserver")
	if err != nil {
		return err
	}
	if p.server, err = spawn(p.dir, program, nil, p.flags); err != nil {
		return err
	}
	settled := poll(ctx, startLimit, func() bool {
		return p.server.Exited() || p.kube.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil
	})
	if !settled || p.server.Exited() {
		return fmt.Errorf("kube-apiserver did not start:\n%s", p.server.tail())
	}
	return nil
}

func (p *plane) writeKubeconfig(path, address, token string) error {
	const name = "lifeboat-rig"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + address, CertificateAuthorityData: p.cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// run runs a tool as the administrator.
func (p *plane) run(ctx context.Context, tool string, args ...string) (string, error) {
	return runTool(ctx, p.dir, tool, []string{"KUBECONFIG=" + p.file("kubeconfig")}, args...)
}
