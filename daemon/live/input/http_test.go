package input

import (
	"bytes"
	"compress/gzip"
	"image"
	"image/png"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"patchwork/dataset"
	"patchwork/internal/readings"
)

var loopback = net.IPv4(127, 0, 0, 1)

// post returns the status of a request to a server that listens at ip. Each header is
// written as NAME: VALUE.
func (r *rig) post(ip net.IP, target, body string, headers ...string) int {
	request := httptest.NewRequest(http.MethodPost, target, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	reply := httptest.NewRecorder()
	newServer(r.Config, r.intake, r.faults).handler(ip)(reply, request)
	return reply.Code
}

func TestPostIsForProgramsAndNotForWebPages(t *testing.T) {
	zip := func(text string) string {
		var data bytes.Buffer
		w := gzip.NewWriter(&data)
		_, _ = w.Write([]byte(text))
		_ = w.Close()
		return data.String()
	}
	const zipped = "Content-Encoding: gzip"
	tooLong := strings.Repeat("1,on\n", 1<<18)
	r := newRig(t, Config{View: hall})
	for _, c := range []struct {
		target, header, body string
		status               int
		delivered            []string
	}{
		{"/", "Origin: https://example.org", "9,on", http.StatusForbidden, nil},
		{"/", "Origin: null", "9,on", http.StatusForbidden, nil},
		{"/", "", "{\n \"temp\": 1\n}\n", http.StatusNoContent, []string{"[1 NaN NaN]"}},
		{"/?time=1700000000", "", "2,on", http.StatusNoContent, []string{"[2 0 1] 1700000000"}},
		{"/temp", "", "21,5", http.StatusNoContent, []string{"[21.5 NaN NaN]"}},
		{"/api/v2/write", zipped, zip("room temp=4"), http.StatusNoContent, []string{"[4 NaN NaN]"}},
		{"/", "", "x\n3,on", http.StatusBadRequest, []string{"1 value for 2 columns", "[3 0 1]"}},
		{"/", "", "", http.StatusBadRequest, nil},
		{"/", "", tooLong, http.StatusBadRequest, []string{"longer than"}},
		{"/", zipped, zip(tooLong), http.StatusBadRequest, []string{"longer than"}},
	} {
		if status := r.post(loopback, c.target, c.body, c.header); status != c.status {
			t.Errorf("%.20q to %s with %q: status %d, want %d", c.body, c.target, c.header, status, c.status)
		}
		r.expect(c.delivered...)
	}
}

func TestPostBeyondLoopbackNeedsTheToken(t *testing.T) {
	r := newRig(t, Config{View: hall, Token: "sesame"})
	for _, c := range []struct {
		target, header string
		status         int
	}{
		{"/", "", http.StatusUnauthorized},
		{"/?token=", "Authorization: Bearer sesam", http.StatusUnauthorized},
		{"/", "Authorization: Bearer sesame", http.StatusNoContent},
		{"/", "Authorization: Token sesame", http.StatusNoContent},
		{"/", "Authorization: Basic dTpzZXNhbWU=", http.StatusNoContent},
		{"/?token=sesame", "", http.StatusNoContent},
	} {
		if status := r.post(net.IPv4zero, c.target, "1,on", c.header); status != c.status {
			t.Errorf("%+v: status %d", c, status)
		}
	}
	if len(r.delivered) != 4 {
		t.Errorf("%d readings were delivered, want the 4 that had the token", len(r.delivered))
	}
	r.awaitWarning("lacked the node's token")

	t.Setenv(tokenVariable, "sesame")
	if status := r.post(loopback, "/", "1,on"); status != http.StatusUnauthorized {
		t.Errorf("with a token chosen, loopback gave the status %d without it", status)
	}
}

func TestACameraPostsItsFrameAsOnePartAmongOthers(t *testing.T) {
	r := newRig(t, Config{
		Scene: dataset.Scene{Image: &readings.Shape{Width: 1, Height: 1, Channels: 1}},
		View:  dataset.View{Patch: &dataset.Patch{Width: 1, Height: 1}},
	})
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	_ = form.WriteField("event", "motion")
	file, _ := form.CreateFormFile("image", "frame.png")
	_ = png.Encode(file, image.NewNRGBA(image.Rect(0, 0, 4, 4)))
	_ = form.Close()
	status := r.post(loopback, "/", body.String(), "Content-Type: "+form.FormDataContentType())
	if status != http.StatusNoContent {
		t.Errorf("the status is %d", status)
	}
	r.expect("[255]") // what is transparent is white
}
