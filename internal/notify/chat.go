package notify

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/nodevouch/nodevouch/internal/post"
)

// Slack splits a longer message, and with it the code block.
const maxChatBytes = 3900

// Chat is the channel of a Slack or Mattermost incoming webhook.
type Chat struct{ URL Secret }

// Name implements Channel.
func (Chat) Name() string { return "chat" }

// Send implements Channel.
func (c Chat) Send(ctx context.Context, m *Message) error {
	address, err := c.URL(ctx)
	if err != nil {
		return err
	}
	body, err := json.Marshal(struct {
		Text        string `json:"text"`
		UnfurlLinks bool   `json:"unfurl_links"`
	}{Text: chatText(m)})
	if err != nil {
		return err
	}
	return post.JSON(ctx, "--notify-url", address, "", body)
}

// chatText puts everything in code, where neither service reads markup, and shows as many items as fit.
func chatText(m *Message) string {
	for open, resolved := maxOpen, maxResolved; ; {
		c := m.content(open, resolved)
		text := "`" + inert(c.Subject) + "`\n```\n" + inert(c.text()) + "```"
		open, resolved = len(c.Open), len(c.Resolved)
		switch {
		case len(text) <= maxChatBytes || open+resolved <= 1:
			return text
		case resolved > 0:
			resolved--
		default:
			open--
		}
	}
}

var (
	chatMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")
	mention    = regexp.MustCompile(`@(\pL)`)
)

// inert also breaks a mention with a space of no width, for the clients that look for one even in code.
func inert(s string) string { return mention.ReplaceAllString(chatMarkup.Replace(s), "@\u200b$1") }
