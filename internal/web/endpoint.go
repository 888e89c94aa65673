package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/belay/belay"
)

// route is one operation of the API. Both the router and the OpenAPI description are made from it.
type route struct {
	method, path, summary string
	// in is the query of a GET, and otherwise the body.
	in, out   reflect.Type
	mediaType string
	handler   http.HandlerFunc
}

// none is the input or output of an operation that has none.
type none struct{}

// newEndpoint makes a JSON route of a function. find resolves what the path names.
func newEndpoint[Subject, In, Out any](pattern, summary string, find func(*http.Request) (Subject, error), serve func(*http.Request, Subject, In) (Out, error)) route {
	method, path, _ := strings.Cut(pattern, " ")
	answer := func(r *http.Request) (out Out, err error) {
		in, err := decodeInput[In](r)
		if err != nil {
			return out, err
		}
		subject, err := find(r)
		if err != nil {
			return out, err
		}
		return serve(r, subject, in)
	}
	return route{method, path, summary, reflect.TypeFor[In](), reflect.TypeFor[Out](), "application/json", func(w http.ResponseWriter, r *http.Request) {
		if out, err := answer(r); err != nil {
			writeError(w, err)
		} else {
			writeJSON(w, http.StatusOK, out)
		}
	}}
}

// decodeInput refuses names that it does not know, since a misspelt dry_run must not change any file.
func decodeInput[In any](r *http.Request) (in In, err error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return in, newInvalidError("the query: %w", err)
	}
	if r.Method == http.MethodGet {
		err = decodeQuery(query, reflect.ValueOf(&in).Elem())
		return in, err
	}
	if len(query) > 0 {
		return in, newInvalidError("%s takes its arguments as a JSON body, and not in the query", r.Method)
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&in); err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("it holds more than one value")
		}
	}
	if !errors.Is(err, io.EOF) {
		return in, newInvalidError("the body: %w", err)
	}
	return in, nil
}

func decodeQuery(query url.Values, into reflect.Value) error {
	for _, field := range reflect.VisibleFields(into.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || !query.Has(name) {
			continue
		}
		switch value, text := into.FieldByIndex(field.Index), query.Get(name); value.Kind() {
		case reflect.Bool:
			set, err := strconv.ParseBool(text)
			if err != nil {
				return newInvalidError("%s must be true or false", name)
			}
			value.SetBool(set)
		case reflect.Int, reflect.Int64:
			n, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return newInvalidError("%s must be a whole number, and not negative", name)
			}
			value.SetInt(int64(n))
		case reflect.Slice:
			value.Set(reflect.ValueOf(query[name]))
		default:
			value.SetString(text)
		}
		query.Del(name)
	}
	if len(query) > 0 {
		return newInvalidError("unknown parameters: %s", query.Encode())
	}
	return nil
}

func newInvalidError(format string, args ...any) error {
	return fmt.Errorf("%w: %w", belay.ErrInvalid, fmt.Errorf(format, args...))
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // It fails only if the client has gone.
}
