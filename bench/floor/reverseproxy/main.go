// Command reverseproxy is the least that a credential proxy in Go can be: it listens on its first
// argument, and sends each request to its second with the variable KEY as a bearer token.
package main

import (
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
)

func main() {
	upstream, err := url.Parse(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	login := "Bearer " + os.Getenv("KEY")
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(upstream)
			r.Out.Header.Set("Authorization", login)
		},
		// With the default of two kept connections it would spend its time on handshakes.
		Transport: &http.Transport{MaxIdleConnsPerHost: 256, ForceAttemptHTTP2: true},
	}
	log.Fatal(http.ListenAndServe(os.Args[1], proxy))
}
