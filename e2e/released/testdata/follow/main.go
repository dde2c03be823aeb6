// Command follow prints the id of each event of the stream, or of the execution that its argument names.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	eventail "github.com/eventail-dev/eventail/sdk/go"
)

func main() {
	client := eventail.FromEnv()
	stream := client.Events.Stream(eventail.StreamQuery{})
	if len(os.Args) > 1 {
		stream = client.Executions.Stream(os.Args[1], "")
	}
	for event, err := range stream.All(context.Background()) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(event.ID)
	}
}
