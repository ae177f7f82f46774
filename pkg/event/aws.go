package event

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/nodevouch/nodevouch/internal/text"
	"github.com/nodevouch/nodevouch/pkg/instance"
)

// Message is an event with the ID of the SQS message that carried it, if one did.
type Message struct {
	ID    string
	Event Event
}

// ParseBatch reads what a function is invoked with: an SQS batch, or one bare
// event. A broken message costs the others nothing.
func ParseBatch(data []byte) (messages []Message, fromSQS bool) {
	if len(data) > MaxBatchBytes {
		return []Message{{Event: malformed(fmt.Errorf("the payload is %w", text.TooLarge(MaxBatchBytes)))}}, false
	}
	var batch struct {
		Records []struct {
			MessageID string `json:"messageId"`
			Body      string `json:"body"`
		} `json:"Records"`
	}
	if json.Unmarshal(text.Decode(data), &batch) != nil || batch.Records == nil {
		return []Message{{Event: Parse(data)}}, false
	}
	for _, record := range batch.Records {
		messages = append(messages, Message{ID: record.MessageID, Event: Parse([]byte(record.Body))})
	}
	return messages, true
}

func parseEventBridge(data []byte, at time.Time) (Event, error) {
	var e struct {
		Source     string `json:"source"`
		DetailType string `json:"detail-type"`
		Detail     struct {
			InstanceID    string `json:"instance-id"`
			State         string `json:"state"`
			EC2InstanceID string `json:"EC2InstanceId"`
			Destination   string `json:"Destination"`
		} `json:"detail"`
	}
	// Other services use the same keys for other types, which is no fault of theirs.
	err := json.Unmarshal(data, &e)
	switch {
	case e.DetailType == "Scheduled Event":
		return Tick{Job: OwnJob, Time: at}, nil
	case e.Source == "aws.ec2" && e.DetailType == "EC2 Instance State-change Notification":
		if err == nil && e.Detail.State != "running" {
			return ignore("the instance state %s is no launch", e.Detail.State)
		}
		return launch(instance.AWS, e.Detail.InstanceID, at)
	case e.Source == "aws.autoscaling" && e.DetailType == "EC2 Instance Launch Successful":
		if e.Detail.Destination == "WarmPool" {
			return ignore("an instance in a warm pool does not join")
		}
		return launch(instance.AWS, e.Detail.EC2InstanceID, at)
	}
	return ignore("%s from %s is no launch", e.DetailType, e.Source)
}
