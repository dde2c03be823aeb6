package event_test

import (
	"testing"

	"github.com/eventail-dev/eventail/shared/event"
)

func TestOnlyErasureMakesAnEventErased(t *testing.T) {
	const envelope = `{"id":"evt_1","type":"a","namespace":"x,\"data\":null,\"erased\":true}"`
	for _, data := range []string{
		`null`, `1`, `{"a":1,"data":null,"erased":true}`, `[{"a":1,"data":null,"erased":true}]`, `",\"data\":null,\"erased\":true}"`,
	} {
		whole := envelope + `,"data":` + data + `}`
		e := event.Event{JSON: []byte(whole)}
		erased := e.Erased()
		if got, want := string(erased.JSON), envelope+`,"data":null,"erased":true}`; got != want {
			t.Errorf("erasing %s gave %s, want %s", data, got, want)
		}
		if e.IsErased() || !erased.IsErased() || string(e.JSON) != whole {
			t.Errorf("with %s: erased before is %t and after %t, and the original is now %s", data, e.IsErased(), erased.IsErased(), e.JSON)
		}
	}
}
