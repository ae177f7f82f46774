// Approve is the Lambda function that approves the certificate requests of launched instances, and makes the one-minute sweep.
package main

import "github.com/nodevouch/nodevouch/internal/app"

func main() { app.StartFunction((*app.App).HandleApprove) }
