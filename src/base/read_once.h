#pragma once

#include <map>
#include <string>

namespace rdma_stack {

// The value that `known` has for `key`, from `read` the first time. A read that throws leaves no entry.
template <class Value>
Value& read_once(std::map<std::string, Value>& known, const std::string& key, const auto& read) {
    const auto found = known.find(key);
    return (found != known.end() ? found : known.emplace(key, read()).first)->second;
}

} // namespace rdma_stack
