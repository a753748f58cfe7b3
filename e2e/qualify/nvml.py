"""The few NVML readings that the kit takes without the exporter. All of them only read."""
import ctypes
import time

SUCCESS = 0  # NVML_SUCCESS
SM_CLOCK = 1  # NVML_CLOCK_SM
POWER_SAMPLES = 0  # NVML_TOTAL_POWER_SAMPLES
POWER_CAP_NANOSECONDS = 74  # NVML_FI_DEV_PERF_POLICY_POWER
RING_CAPACITY = 1024
# The slowest known driver refreshes the energy counter every 0.5 s.
ENERGY_TIMEOUT_SECONDS = 0.6


class Value(ctypes.Union):
    """This is nvmlValue_t. Its fields are in the order of nvmlValueType_t, so that a type is an index."""
    _fields_ = [("double", ctypes.c_double), ("uint", ctypes.c_uint), ("ulong", ctypes.c_ulong), ("ulonglong", ctypes.c_ulonglong),
                ("longlong", ctypes.c_longlong), ("int", ctypes.c_int), ("ushort", ctypes.c_ushort)]

    def of_type(self, value_type):
        name, _ = self._fields_[value_type]
        return getattr(self, name)


class Sample(ctypes.Structure):
    """This is nvmlSample_t."""
    _fields_ = [("microseconds", ctypes.c_ulonglong), ("value", Value)]


class Field(ctypes.Structure):
    """This is nvmlFieldValue_t."""
    _fields_ = [("id", ctypes.c_uint), ("scope", ctypes.c_uint), ("timestamp", ctypes.c_longlong), ("latency", ctypes.c_longlong),
                ("type", ctypes.c_int), ("error", ctypes.c_int), ("value", Value)]


class Device:
    """A reading that the GPU does not give is None."""

    def __init__(self, index):
        self.nvml = ctypes.CDLL("libnvidia-ml.so.1")
        self.handle = ctypes.c_void_p()
        code = self.nvml.nvmlInit_v2()
        if code == SUCCESS:
            code = self.nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(self.handle))
        if code != SUCCESS:
            raise RuntimeError(f"NVML cannot open GPU {index}: error {code}")

    def max_mhz(self):
        mhz = ctypes.c_uint()
        code = self.nvml.nvmlDeviceGetMaxClockInfo(self.handle, SM_CLOCK, ctypes.byref(mhz))
        return mhz.value if code == SUCCESS else None

    def _millijoules(self):
        millijoules = ctypes.c_ulonglong()
        code = self.nvml.nvmlDeviceGetTotalEnergyConsumption(self.handle, ctypes.byref(millijoules))
        return millijoules.value if code == SUCCESS else None

    def fresh_millijoules(self):
        """Waits until the energy counter changes, so that the value belongs to this moment."""
        deadline = time.monotonic() + ENERGY_TIMEOUT_SECONDS
        first = self._millijoules()
        if first is None:
            return None
        while time.monotonic() < deadline:
            time.sleep(0.005)
            latest = self._millijoules()
            if latest != first:
                return latest
        return None

    def power_cap_seconds(self):
        field = Field(id=POWER_CAP_NANOSECONDS)
        code = self.nvml.nvmlDeviceGetFieldValues(self.handle, 1, ctypes.byref(field))
        if code != SUCCESS or field.error != SUCCESS:
            return None
        return field.value.of_type(field.type) / 1e9

    def power_ring(self):
        """Returns the driver's latest power samples, as pairs of Unix seconds and milliwatts, oldest first."""
        since = ctypes.c_ulonglong(0)
        value_type = ctypes.c_int()
        count = ctypes.c_uint(RING_CAPACITY)
        samples = (Sample * RING_CAPACITY)()
        code = self.nvml.nvmlDeviceGetSamples(self.handle, POWER_SAMPLES, since, ctypes.byref(value_type), ctypes.byref(count), samples)
        if code != SUCCESS:
            return []
        return sorted((sample.microseconds / 1e6, sample.value.of_type(value_type.value)) for sample in samples[:count.value])
