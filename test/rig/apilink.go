package rig

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// APILink is a path to the API server. It can also answer in the server's place.
type APILink struct {
	*Link

	verdict atomic.Pointer[func(*http.Request) int]
}

// Fail shows each new request to verdict, from many goroutines. That returns an HTTP status to answer with, or
// 0 to let the request pass; it may block, or kill the replica.
func (l *APILink) Fail(verdict func(*http.Request) int) { l.verdict.Store(&verdict) }

// Mend ends every fault.
func (l *APILink) Mend() {
	l.Fail(func(*http.Request) int { return 0 })
	l.Link.Mend()
}

func (c *Cluster) newAPILink() *APILink {
	c.T.Helper()
	quiet := log.New(io.Discard, "", 0)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: c.plane.address})
	proxy.FlushInterval, proxy.ErrorLog = -1, quiet
	var err error
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	c.Must(err)
	identity, err := tls.X509KeyPair(c.plane.cert, c.plane.key)
	c.Must(err)

	l := &APILink{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if code := (*l.verdict.Load())(r); code != 0 {
			refuse(w, r, code)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.TLS = &tls.Config{Certificates: []tls.Certificate{identity}, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	c.T.Cleanup(server.Close)
	l.Link = NewLink(c.T, server.Listener.Addr().String())
	l.Mend()
	return l
}

func refuse(w http.ResponseWriter, r *http.Request, code int) {
	status := apierrors.NewGenericServerResponse(code, r.Method, schema.GroupResource{}, "", "injected fault", 0, false).Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	w.Header().Set("Content-Type", "application/json")
	if code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(status)
}
