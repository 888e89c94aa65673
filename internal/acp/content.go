package acp

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

// parsePrompt joins a prompt's blocks. A link is only named: whether it is read is up to the model and its tools.
func parsePrompt(blocks []sdk.ContentBlock) (prompt belay.Prompt, err error) {
	var parts []string
	for _, block := range blocks {
		switch {
		case block.Text != nil:
			parts = append(parts, block.Text.Text)
		case block.ResourceLink != nil:
			parts = append(parts, fmt.Sprintf("[%s](%s)", block.ResourceLink.Name, convertURIToPath(block.ResourceLink.Uri)))
		default:
			attachment, err := parseAttachment(block)
			if err != nil {
				return prompt, fmt.Errorf("%w: %w", belay.ErrInvalid, err)
			}
			parts, prompt.Attachments = append(parts, "["+attachment.Name+"]"), append(prompt.Attachments, attachment)
		}
	}
	if prompt.Text = strings.Join(parts, "\n"); strings.TrimSpace(prompt.Text) == "" {
		return prompt, fmt.Errorf("%w: the prompt is empty", belay.ErrInvalid)
	}
	return prompt, nil
}

// convertURIToPath turns a file's URI into its path, which the tools take. A fragment, such as a range of lines, stays.
func convertURIToPath(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" || parsed.Host != "" {
		return uri
	}
	return strings.TrimSuffix(parsed.Path+"#"+parsed.Fragment, "#")
}

func parseAttachment(block sdk.ContentBlock) (a belay.Attachment, err error) {
	var resource sdk.EmbeddedResourceResource
	if block.Resource != nil {
		resource = block.Resource.Resource
	}
	switch text, blob := resource.TextResourceContents, resource.BlobResourceContents; {
	case text != nil:
		a.Name, a.Data = convertURIToPath(text.Uri), []byte(text.Text)
	case blob != nil:
		a.Name = convertURIToPath(blob.Uri)
		a.Data, err = base64.StdEncoding.DecodeString(blob.Blob)
	case block.Image != nil:
		a.Name = "image"
		a.Data, err = base64.StdEncoding.DecodeString(block.Image.Data)
	default:
		return a, errUnknownBlock
	}
	if err != nil {
		return a, fmt.Errorf("decode %s: %w", a.Name, err)
	}
	return app.Attachment(a.Name, a.Data)
}

var errUnknownBlock = errors.New("a prompt may hold text, images, resources and links, and nothing else")

// fenceText keeps clients from reading text as Markdown, whatever backticks it holds.
func fenceText(text string) string {
	maxRun, run := 2, 0
	for _, r := range text {
		if r == '`' {
			run++
		} else {
			run = 0
		}
		maxRun = max(maxRun, run)
	}
	fence := strings.Repeat("`", maxRun+1)
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}

// truncateToFirstLine returns the start of a text, and marks it if there is more.
func truncateToFirstLine(text string) string {
	text = strings.TrimSpace(text)
	first, _, _ := strings.Cut(text, "\n")
	if first = fmt.Sprintf("%.120s", first); first != text {
		return first + " …"
	}
	return first
}
