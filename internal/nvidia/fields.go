package nvidia

import (
	"encoding/binary"
	"math"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

const getFieldValues = "nvmlDeviceGetFieldValues"

// decode reads a value by its type. A 64-bit value with all bits set is the driver's "not available".
func decode(valueType uint32, raw [8]byte) (float64, nvml.Return) {
	u32 := binary.NativeEndian.Uint32(raw[:])
	u64 := binary.NativeEndian.Uint64(raw[:])
	switch nvml.ValueType(valueType) {
	case nvml.VALUE_TYPE_DOUBLE:
		if u64 <= math.MaxUint32 {
			// As a double, these bits would be 0 or below 1e-313. They are an integer with
			// the wrong type, which is how R545 gives the memory temperature.
			return float64(u64), nvml.SUCCESS
		}
		return math.Float64frombits(u64), nvml.SUCCESS
	case nvml.VALUE_TYPE_UNSIGNED_INT:
		return float64(u32), nvml.SUCCESS
	case nvml.VALUE_TYPE_UNSIGNED_LONG, nvml.VALUE_TYPE_UNSIGNED_LONG_LONG:
		if u64 == math.MaxUint64 {
			return 0, nvml.ERROR_NO_DATA
		}
		return float64(u64), nvml.SUCCESS
	case nvml.VALUE_TYPE_SIGNED_LONG_LONG:
		return float64(int64(u64)), nvml.SUCCESS
	case nvml.VALUE_TYPE_SIGNED_INT:
		return float64(int32(u32)), nvml.SUCCESS
	case nvml.VALUE_TYPE_UNSIGNED_SHORT:
		return float64(binary.NativeEndian.Uint16(raw[:])), nvml.SUCCESS
	default:
		return 0, nvml.ERROR_NOT_SUPPORTED
	}
}

// fieldValue checks the field's own return code, because the call succeeds even if single fields fail.
func fieldValue(field *nvml.FieldValue) (float64, nvml.Return) {
	if ret := nvml.Return(field.NvmlReturn); ret != nvml.SUCCESS {
		return 0, ret
	}
	return decode(field.ValueType, field.Value)
}

// field names one of the values that nvmlDeviceGetFieldValues gives. For a value of a link, the scope is the link's number.
type field struct{ id, scope uint32 }

// fields reads many fields in one call, and returns those that have a value.
func (c *collection) fields(wanted ...field) map[field]float64 {
	if len(wanted) == 0 || !c.calls.canCall(getFieldValues) {
		return nil
	}
	answers := make([]nvml.FieldValue, len(wanted))
	for i, name := range wanted {
		answers[i] = nvml.FieldValue{FieldId: name.id, ScopeId: name.scope}
	}
	if !c.calls.succeeded(getFieldValues, c.handle.GetFieldValues(answers)) {
		return nil
	}
	values := make(map[field]float64, len(wanted))
	for i, name := range wanted {
		if value, ret := fieldValue(&answers[i]); c.calls.succeeded(getFieldValues, ret) {
			values[name] = value
		}
	}
	return values
}

// field reads a single field.
func (c *collection) field(id uint32) (float64, bool) {
	wanted := field{id: id}
	value, ok := c.fields(wanted)[wanted]
	return value, ok
}
