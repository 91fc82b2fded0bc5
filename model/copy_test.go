package model

import (
	"reflect"
	"slices"
	"testing"
)

// populate gives every exported slice, map and pointer under a value something to share.
func populate(value reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		for field, member := range value.Fields() {
			if field.IsExported() {
				populate(member)
			}
		}
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		populate(value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		populate(value.Index(0))
	case reflect.Map:
		element := reflect.New(value.Type().Elem()).Elem()
		populate(element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.Zero(value.Type().Key()), element)
	}
}

func reportShared(t *testing.T, path string, a, b reflect.Value) {
	switch a.Kind() {
	case reflect.Struct:
		for field, member := range a.Fields() {
			if field.IsExported() {
				reportShared(t, path+"."+field.Name, member, b.FieldByIndex(field.Index))
			}
		}
	case reflect.Pointer:
		reportShared(t, path, a.Elem(), b.Elem())
	case reflect.Slice:
		reportShared(t, path+"[0]", a.Index(0), b.Index(0))
	case reflect.Map:
		key := a.MapKeys()[0]
		reportShared(t, path+"[key]", a.MapIndex(key), b.MapIndex(key))
	}
	isReference := slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, a.Kind())
	if isReference && a.Pointer() == b.Pointer() {
		t.Errorf("the copy shares %s; add it to Spec.clone", path)
	}
}

func TestCopySharesNothing(t *testing.T) {
	var vm VM
	populate(reflect.ValueOf(&vm).Elem())
	copied := vm.Copy()
	if !reflect.DeepEqual(&vm, copied) {
		t.Fatalf("the copy differs: %+v", copied)
	}
	reportShared(t, "VM", reflect.ValueOf(vm), reflect.ValueOf(*copied))
}
