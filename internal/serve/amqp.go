package serve

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nodevouch/nodevouch/internal/fault"
	"github.com/nodevouch/nodevouch/pkg/event"
)

const (
	amqpTimeout    = 10 * time.Second
	maxAMQPBackoff = 15 * time.Second
)

// consume reads Nova's notifications, and reconnects for as long as it takes. The watch covers what is missed meanwhile.
func (s *server) consume(ctx context.Context) {
	for backoff := time.Second; ; backoff = min(2*backoff, maxAMQPBackoff) {
		err := s.consumeOnce(ctx, func() {
			backoff = time.Second
			s.Log.Info("consuming", "exchange", s.Settings.AMQPExchange)
			s.status.set("amqp", nil)
		})
		if ctx.Err() != nil {
			return
		}
		s.status.report("amqp", fmt.Errorf("RabbitMQ cannot be read: %w", err))
		if !sleep(ctx, backoff) {
			return
		}
	}
}

func (s *server) consumeOnce(ctx context.Context, ready func()) error {
	url, err := s.Reveal(ctx, s.Settings.AMQPURL)
	if err != nil {
		return err
	}
	if _, err := amqp.ParseURI(url); err != nil {
		return errors.New("--amqp-url is not amqp://USER:PASSWORD@HOST:PORT/VHOST; percent-encode any / ? # % or @ in the password")
	}
	// The library takes no context, so ending one closes the socket under it.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := amqp.DialConfig(url, amqp.Config{Heartbeat: amqpTimeout, Dial: func(network, address string) (net.Conn, error) {
		socket, err := (&net.Dialer{Timeout: amqpTimeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = socket.Close() })
		return socket, socket.SetDeadline(time.Now().Add(amqpTimeout)) // for the handshake; the library lifts it
	}})
	if err != nil {
		return fault.Cause(err)
	}
	deliveries, err := s.subscribe(conn)
	if err != nil {
		return err
	}
	ready()
	for delivery := range deliveries {
		switch e := event.Parse(delivery.Body).(type) {
		case event.Launch:
			s.Log.Info("launch", "instance", e.InstanceID)
			if err := s.takeLaunch("amqp", e); err != nil {
				s.Log.Warn("dropped a launch", "error", err)
			}
		case event.Ignored:
			s.Log.Debug("ignored", "why", e.Why)
		}
	}
	return errors.New("the connection was closed")
}

// subscribe binds a queue of its own, which gets copies and takes nothing from
// Ceilometer's. It ends with the connection, so it cannot fill the broker. The
// exchange is not declared: Nova's settings for it vary, and a mismatch is an error.
func (s *server) subscribe(conn *amqp.Connection) (<-chan amqp.Delivery, error) {
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	const durable, autoDelete, exclusive, noWait, autoAck, noLocal = false, true, true, false, true, false
	queue, err := channel.QueueDeclare("nodevouch."+rand.Text(), durable, autoDelete, exclusive, noWait, amqp.Table{amqp.QueueMaxLenArg: int32(queueLength)})
	if err != nil {
		return nil, err
	}
	for _, topic := range s.Settings.AMQPTopics {
		if err := channel.QueueBind(queue.Name, topic, s.Settings.AMQPExchange, noWait, nil); err != nil {
			return nil, fmt.Errorf("%w; check --amqp-exchange, and that Nova has sent a notification", err)
		}
	}
	return channel.Consume(queue.Name, "", autoAck, exclusive, noLocal, noWait, nil)
}
