package nvidia

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

func TestFieldsAreDecodedByTheirType(t *testing.T) {
	const leftover = 0xdeadbeef << 32 // in the part of the union that a small value does not use
	for _, c := range []struct {
		valueType nvml.ValueType
		bits      uint64
		want      float64
		ret       nvml.Return
	}{
		{nvml.VALUE_TYPE_DOUBLE, math.Float64bits(1.5), 1.5, nvml.SUCCESS},
		{nvml.VALUE_TYPE_DOUBLE, 55, 55, nvml.SUCCESS}, // the memory temperature on R545
		{nvml.VALUE_TYPE_UNSIGNED_INT, leftover | 7, 7, nvml.SUCCESS},
		{nvml.VALUE_TYPE_SIGNED_INT, leftover | 0xfffffffe, -2, nvml.SUCCESS},
		{nvml.VALUE_TYPE_UNSIGNED_SHORT, leftover | 0x10009, 9, nvml.SUCCESS},
		{nvml.VALUE_TYPE_SIGNED_LONG_LONG, math.MaxUint64 - 7, -8, nvml.SUCCESS},
		{nvml.VALUE_TYPE_UNSIGNED_LONG_LONG, 1 << 40, 1 << 40, nvml.SUCCESS},
		{nvml.VALUE_TYPE_UNSIGNED_LONG_LONG, math.MaxUint64, 0, nvml.ERROR_NO_DATA},
		{99, 1, 0, nvml.ERROR_NOT_SUPPORTED},
	} {
		field := nvml.FieldValue{ValueType: uint32(c.valueType)}
		binary.NativeEndian.PutUint64(field.Value[:], c.bits)
		if got, ret := fieldValue(&field); got != c.want || ret != c.ret {
			t.Errorf("type %d, %#x: %v with code %d", c.valueType, c.bits, got, int(ret))
		}
	}
}
