package webhook

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/nodevouch/nodevouch/internal/awserr"
	"github.com/nodevouch/nodevouch/pkg/event"
)

// FunctionURL runs a handler on a Function URL's request. aws-lambda-go's own
// adapter answers only as a stream, which a buffered URL cannot carry.
func FunctionURL(ctx context.Context, handler http.Handler, in *events.LambdaFunctionURLRequest) events.LambdaFunctionURLResponse {
	var body io.Reader = strings.NewReader(in.Body)
	if in.IsBase64Encoded {
		body = base64.NewDecoder(base64.StdEncoding, body)
	}
	request := &http.Request{Method: in.RequestContext.HTTP.Method, URL: &url.URL{RawQuery: in.RawQueryString},
		Header: http.Header{}, Body: io.NopCloser(body)}
	for name, value := range in.Headers {
		request.Header.Set(name, value)
	}
	w := &recorder{header: http.Header{}}
	handler.ServeHTTP(w, request.WithContext(ctx))

	out := events.LambdaFunctionURLResponse{StatusCode: w.status, Headers: map[string]string{}, Body: w.String()}
	for name := range w.header {
		out.Headers[name] = w.header.Get(name)
	}
	return out
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }

// Enqueue sends a launch to SQS, and nothing else of its event: Nova's notifications carry user data, and may carry a token.
func Enqueue(ctx context.Context, cfg aws.Config, queueURL string, launch event.Launch) error {
	body, err := json.Marshal(launch)
	if err != nil {
		return err
	}
	_, err = sqs.NewFromConfig(cfg).SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &queueURL, MessageBody: aws.String(string(body))})
	return awserr.Explain("sqs:SendMessage", err)
}
