#pragma once

#include <optional>
#include <string>

namespace rdma_stack {

// What became of something that is declared.
enum class Checked { passed, failed, not_checked };

// The evidence for something that is declared. Only a value that was read can pass.
template <class Value>
struct Reading {
    std::optional<Value> value;
    // Why there can be no value for now, such as "only root can read it". Without an excuse, the value should be there.
    std::string excuse;

    Checked check(const auto& holds) const {
        if (value)
            return holds(*value) ? Checked::passed : Checked::failed;
        return excuse.empty() ? Checked::failed : Checked::not_checked;
    }
};

} // namespace rdma_stack
