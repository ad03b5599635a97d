#pragma once

#include "audit/fabric.h"
#include "audit/lines.h"
#include "base/text.h"

namespace rdma_stack::audit {

// Reads a list of host names, one a line. Throws InputError.
class HostListReader {
public:
    explicit HostListReader(const std::string& source);
    HostListReader(const HostListReader&) = delete;
    HostListReader& operator=(const HostListReader&) = delete;

    void feed(std::string_view bytes) { lines_.feed(bytes); }
    Strings finish();

private:
    void read(const Line& line);

    std::string source_;
    LineSplitter lines_;
    Strings hosts_;
};

// Those that are no word of any adapter's description: each once, in the order given.
Strings absent_hosts(const Strings& hosts, const Fabric& fabric);

} // namespace rdma_stack::audit
