#pragma once

#include "describe/survey.h"

#include <functional>

namespace rdma_stack {

// Whether a write to the device has begun and not ended.
bool is_being_written(const Root& root, const DeviceEntry& device);

// Takes a write's outcome into the device's description and record. `code` is its errno, or zero.
void record_write(const Root& root, SurveyedDevice& device, int code, State& state);

// Writes the wanted texts and records how that went. A write that blocks is reported and left to a child, which calls
// `finish_late` when it ends. Throws Error.
void write_descriptions(const Root& root, const std::vector<SurveyedDevice*>& devices, Milliseconds patience,
                        State& state, const std::function<void(SurveyedDevice&, int code)>& finish_late);

} // namespace rdma_stack
