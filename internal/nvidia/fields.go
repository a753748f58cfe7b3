package nvidia

import (
	"encoding/binary"
	"math"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

const getFieldValues = "nvmlDeviceGetFieldValues"

// decode reads a value by its type. All ones is the driver's "not available".
func decode(valueType uint32, raw [8]byte) (float64, nvml.Return) {
	u32, u64 := binary.NativeEndian.Uint32(raw[:]), binary.NativeEndian.Uint64(raw[:])
	switch nvml.ValueType(valueType) {
	case nvml.VALUE_TYPE_DOUBLE:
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

// fieldValue checks the field's own code: the call succeeds while fields fail.
func fieldValue(field *nvml.FieldValue) (float64, nvml.Return) {
	if ret := nvml.Return(field.NvmlReturn); ret != nvml.SUCCESS {
		return 0, ret
	}
	return decode(field.ValueType, field.Value)
}

// field names a value of a GPU, or with a scope, of one of its links.
type field struct{ id, scope uint32 }

// fields reads many fields in one call, and returns those that have a value.
func (a *attempt) fields(handle nvml.Device, wanted ...field) map[field]float64 {
	if len(wanted) == 0 || !a.can(getFieldValues) {
		return nil
	}
	values := make([]nvml.FieldValue, len(wanted))
	for i, f := range wanted {
		values[i] = nvml.FieldValue{FieldId: f.id, ScopeId: f.scope}
	}
	if !a.ok(getFieldValues, handle.GetFieldValues(values)) {
		return nil
	}
	found := make(map[field]float64, len(wanted))
	for i, f := range wanted {
		if n, ret := fieldValue(&values[i]); a.ok(getFieldValues, ret) {
			found[f] = n
		}
	}
	return found
}
