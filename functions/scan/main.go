// Scan is the Lambda function that makes the nightly scan and sends its digest.
package main

import "github.com/nodevouch/nodevouch/internal/app"

func main() { app.StartFunction((*app.App).HandleScan) }
