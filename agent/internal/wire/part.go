package wire

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// PartKind says how a part is sent.
type PartKind int

// The kinds of part that every API has.
const (
	TextPart PartKind = iota
	ImagePart
	PDFPart
)

// Part is one piece of a user's message: text, or a file in base64.
type Part struct {
	Kind                    PartKind
	Text                    string
	Name, MediaType, Base64 string
}

// DataURL returns the file as a data URL.
func (p Part) DataURL() string { return "data:" + p.MediaType + ";base64," + p.Base64 }

// Parts splits a user's message. Files come first, where models make the best use of them.
func Parts(m agent.Message) []Part {
	var parts []Part
	for _, file := range m.Attachments {
		parts = append(parts, filePart(file))
	}
	if !Blank(m.Text) {
		parts = append(parts, Part{Text: m.Text})
	}
	return parts
}

// filePart describes a file that no API would take instead of failing, since it stays in the conversation for good.
func filePart(file belay.Attachment) Part {
	mediaType, _, _ := strings.Cut(strings.ToLower(file.MediaType), ";")
	kind := TextPart
	switch mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		kind = ImagePart
	case "application/pdf":
		kind = PDFPart
	}
	if kind != TextPart && len(file.Data) > 0 {
		return Part{Kind: kind, Name: cmp.Or(file.Name, "attachment"), MediaType: mediaType, Base64: base64.StdEncoding.EncodeToString(file.Data)}
	}
	text := string(file.Data)
	if !strings.HasPrefix(mediaType, "text/") && !utf8.ValidString(text) {
		text = fmt.Sprintf("(%d bytes of the type %q, which cannot be shown)", len(text), mediaType)
	}
	return Part{Text: fmt.Sprintf("<attachment name=%q>\n%s\n</attachment>", file.Name, text)}
}
