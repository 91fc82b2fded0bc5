package model

// EffectOf is what a change of the key means for a VM that exists. It is zero for a key that is no field.
func EffectOf(key string) Effect {
	field, _ := Lookup(key)
	return field.OnChange
}
