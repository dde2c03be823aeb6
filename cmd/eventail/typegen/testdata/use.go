// This decodes the events in its argument through the generated types, and fails unless they hold all of the data.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"

	eventail "github.com/eventail-dev/eventail/sdk/go"
)

func main() {
	var events []eventail.Event
	check(json.Unmarshal([]byte(os.Args[1]), &events))
	for _, event := range events {
		data, err := Types.Decode(event)
		check(err)
		switch data := data.(type) {
		case CertificateIssuedV2:
			fmt.Println(data.Serial)
		case JobCompleted:
			fmt.Println(data.Rows)
			// MISTAKE fmt.Println(data.Error)
			// MISTAKE data.Rows = "340"
		case SubscriptionEntered:
			fmt.Println(*data.MonthlyPrice)
		case SubscriptionSynced:
			fmt.Println(data.Plans[0].Name)
			// MISTAKE fmt.Println(data.Plans[0].Title)
		case json.RawMessage:
			panic("no type for " + event.Type)
		}
		again, err := json.Marshal(data)
		check(err)
		got, _ := eventail.Decode[any](eventail.Event{Data: again})
		if want, _ := eventail.Decode[any](event); !reflect.DeepEqual(got, want) {
			panic(fmt.Sprintf("%s became %s", event.Data, again))
		}
	}
}

func init() {
	data, err := Types.Decode(eventail.Event{Type: "job.completed", Data: []byte("null"), Erased: true})
	check(err)
	_ = data.(eventail.Erased)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
