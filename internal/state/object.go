package state

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
)

// object is a JSON object that keeps its foreign keys: those that a newer version has written and this one does not know.
// So a downgrade loses nothing.
type object[T file | record | incident] struct {
	known   T
	foreign map[string]json.RawMessage
}

func (o *object[T]) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &o.known); err != nil {
		return err
	}
	if err := json.Unmarshal(data, &o.foreign); err != nil {
		return err
	}
	for field := range reflect.TypeFor[T]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		delete(o.foreign, key)
	}
	return nil
}

func (o *object[T]) MarshalJSON() ([]byte, error) {
	data, err := json.Marshal(&o.known)
	if err != nil || len(o.foreign) == 0 {
		return data, err
	}
	all := maps.Clone(o.foreign)
	if err := json.Unmarshal(data, &all); err != nil {
		return nil, err
	}
	return json.Marshal(all)
}
