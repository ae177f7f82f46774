// Webhook is the Lambda function that queues OpenStack's launch events. It holds no cluster credential.
package main

import "github.com/nodevouch/nodevouch/internal/app"

func main() { app.StartFunction((*app.App).HandleWebhook) }
