package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// object is a JSON object of a reply. Proxmox leaves keys out freely, so most have no fixed shape.
type object map[string]any

// with adds a text unless it is empty.
func (o object) with(key, text string) object {
	if text != "" {
		o[key] = text
	}
	return o
}

// envelope is a whole reply body, for the calls that put something beside "data".
type envelope object

// apiError is an error reply, with the text that Proxmox sends.
type apiError struct {
	status int
	text   string
	fields map[string]string // a complaint for each parameter
	early  bool              // raised before a handler ran, so the reply is the plain text in body
	body   string
}

func (r *apiError) Error() string {
	if r.status == http.StatusInternalServerError {
		return r.text
	}
	return fmt.Sprintf("%d %s", r.status, r.text)
}

// refuse makes the 500 that nearly every failure is.
func refuse(format string, values ...any) error {
	return &apiError{status: http.StatusInternalServerError, text: fmt.Sprintf(format, values...)}
}

var errStaleDigest = refuse("detected modified configuration - file changed by other user? Try again.")

func badParameters(fields map[string]string) error {
	return &apiError{status: http.StatusBadRequest, text: "Parameter verification failed.", fields: fields}
}

func badParameter(name, format string, values ...any) error {
	return badParameters(map[string]string{name: fmt.Sprintf(format, values...)})
}

func forbidden(detail string) error {
	if detail != "" {
		detail = " (" + detail + ")"
	}
	return &apiError{status: http.StatusForbidden, text: "Permission check failed" + detail}
}

// statusOnlyError makes an error that has only a status line.
func statusOnlyError(status int, text string) error {
	return &apiError{status: status, text: text, early: true}
}

// plainTextError makes an error whose body repeats the status line.
func plainTextError(status int, text string) error {
	return &apiError{status: status, text: text, early: true, body: text}
}

type reply struct {
	status            int
	reason, mediaType string
	body              []byte
}

const jsonType = "application/json;charset=UTF-8"

func replyWith(data any, err error) reply {
	if err != nil {
		return replyWithError(err)
	}
	whole, isWhole := data.(envelope)
	if !isWhole {
		whole = envelope{"data": data}
	}
	body, err := json.Marshal(whole)
	if err != nil {
		return replyWithError(err)
	}
	return reply{http.StatusOK, "OK", jsonType, body}
}

func replyWithError(err error) reply {
	r := &apiError{status: http.StatusInternalServerError, text: err.Error()}
	errors.As(err, &r)
	reason, _, _ := strings.Cut(strings.ReplaceAll(r.text, "\r", "\n"), "\n")
	if r.early {
		return reply{r.status, reason, "text/plain", []byte(r.body)}
	}
	whole := envelope{"data": nil, "message": r.text + "\n"}
	if r.status == http.StatusNotImplemented {
		whole["message"] = r.text
	}
	if r.fields != nil {
		whole["errors"] = r.fields
	}
	body, _ := json.Marshal(whole)
	return reply{r.status, reason, jsonType, body}
}

// encode gives the bytes to send. Like Proxmox, it closes the connection after an error that no handler raised.
func (r reply) encode() []byte {
	connection := "Keep-Alive"
	if !r.keepsConnection() {
		connection = "close"
	}
	head := fmt.Appendf(nil, "HTTP/1.1 %d %s\r\nServer: pve-api-daemon/3.0\r\nConnection: %s\r\n"+
		"Content-Type: %s\r\nContent-Length: %d\r\n\r\n",
		r.status, r.reason, connection, r.mediaType, len(r.body))
	return append(head, r.body...)
}

func (r reply) keepsConnection() bool { return r.mediaType == jsonType }
