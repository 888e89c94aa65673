package config

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// maxKeys bounds the parser's work, which grows with the number of keys times the file's length.
const maxKeys = 2000

// countKeys errs towards too many: it takes each = and [ outside a comment line for a key.
func countKeys(content []byte) (n int) {
	for line := range bytes.Lines(content) {
		if !bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
			n += bytes.Count(line, []byte("=")) + bytes.Count(line, []byte("["))
		}
	}
	return n
}

func parse(content []byte) (config Config, err error) {
	if countKeys(content) > maxKeys {
		return config, fmt.Errorf("it has more than %d keys, tables and lists", maxKeys)
	}
	err = toml.NewDecoder(bytes.NewReader(content)).DisallowUnknownFields().Decode(&config)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return config, fmt.Errorf("line %d: there is no setting named %.200s", line, strings.Join(unknown.Errors[0].Key(), "."))
	}
	if broken, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := broken.Position()
		return config, fmt.Errorf("line %d: %s", line, explain(broken, content))
	}
	if err != nil {
		return config, err
	}
	return config, config.validate()
}

// explain rewords the parser where it names Go's types, or takes one byte for a character.
func explain(broken *toml.DecodeError, content []byte) string {
	message := strings.TrimPrefix(broken.Error(), "toml: ")
	if _, goType, mismatch := strings.Cut(message, " of type "); mismatch && len(broken.Key()) > 0 {
		return strings.Join(broken.Key(), ".") + " must be " + describeType(goType)
	}
	if r := runeAt(broken, content); r >= utf8.RuneSelf && r != utf8.RuneError {
		return fmt.Sprintf("%#U cannot stand outside quotes; type plain spaces and straight quotes", r)
	}
	return message
}

func describeType(goType string) string {
	switch strings.TrimPrefix(goType, "*") {
	case "bool":
		return "true or false, without quotes"
	case "int", "int64":
		return "a whole number, without quotes"
	case "float64":
		return "a number, without quotes"
	case "string", "config.API":
		return "text in quotes"
	case "[]string":
		return `a list, such as ["a", "b"]`
	}
	return "a table"
}

func runeAt(broken *toml.DecodeError, content []byte) rune {
	line, column := broken.Position()
	for text := range bytes.Lines(content) {
		if line--; line == 0 && column > 0 && column <= len(text) {
			r, _ := utf8.DecodeRune(text[column-1:])
			return r
		}
	}
	return utf8.RuneError
}
