#include "cli/metrics.h"

#include <map>

namespace rdma_stack {
namespace {

std::string label(std::string_view name, std::string_view value) {
    return cat(name, '=', quote(printable(value)));
}

// The samples of a gauge must stand together, whatever the order in which they are added.
class Gauges {
public:
    void add(std::string_view name, std::string_view help, const Strings& labels, const auto& value) {
        std::string& text = texts_[name];
        if (text.empty())
            text = cat("# HELP rdma_stack_", name, ' ', help, "\n# TYPE rdma_stack_", name, " gauge\n");
        append(text, "rdma_stack_", name, '{', join(labels, ","), "} ", value, '\n');
    }

    std::string text() const {
        std::string all;
        for (const auto& [name, text] : texts_)
            all += text;
        return all;
    }

private:
    std::map<std::string_view, std::string> texts_;
};

void add_findings(Gauges& gauges, const std::vector<Finding>& findings) {
    for (const Severity severity : severities)
        gauges.add("findings", "Findings of rdma-stack check, by severity.",
                   {label("severity", severity_name(severity))},
                   std::ranges::count(findings, severity, &Finding::severity));
    // A series may appear only once. Messages stay out, since each new text would be a new series.
    std::map<Strings, int> counts;
    for (const Finding& finding : findings)
        ++counts[{label("id", finding.id), label("severity", severity_name(finding.severity)),
                  label("device", finding.device.value_or("")), label("port", text_of(finding.port).value_or(""))}];
    for (const auto& [labels, count] : counts)
        gauges.add("finding", "Findings of rdma-stack check, by id and port.", labels, count);
}

void add_port(Gauges& gauges, const DeviceStatus& device, const PortStatus& port) {
    Strings labels{
        label("device", device.name), label("port", port.is_uplink ? port.netdev.value_or("") : cat(port.id.number)),
        label("role", port.is_uplink ? "uplink" : role_name(port.role)), label("group", join(group_names(port), ","))};
    gauges.add("port_state", "0 is unknown, 1 down, 2 init, 3 armed, 4 active and 5 active_defer.", labels,
               static_cast<int>(port.state));
    if (port.rate)
        gauges.add("port_rate_gbps", "The link's rate, or 0 while it is down.", labels,
                   format_gbps(port.has_link() ? port.rate->gbps : 0));
    if (device.pcie) {
        gauges.add("port_pcie_speed_gts", "The speed of the adapter's PCIe link.", labels,
                   format_gbps(device.pcie->now.speed));
        gauges.add("port_pcie_width", "The lanes of the adapter's PCIe link.", labels, device.pcie->now.lanes);
    }
    labels.insert(labels.end(), {label("protocol", protocol_name(port.protocol)),
                                 label("pci_address", device.pci_address.value_or("")),
                                 label("firmware", device.firmware.value_or(""))});
    gauges.add("port_info", "What the port is.", labels, 1);
}

// A switchdev device may have hundreds of representors, so they share one series.
void add_ports(Gauges& gauges, const DeviceFacts& device) {
    if (device.representors > 0)
        gauges.add("representors", "The representor ports of a device in switchdev mode.",
                   {label("device", device.status.name), label("pci_address", device.status.pci_address.value_or("")),
                    label("firmware", device.status.firmware.value_or(""))},
                   device.representors);
    for (const PortFacts& port : device.ports)
        add_port(gauges, device.status, port);
}

} // namespace

std::string format_metrics(const Facts& facts, const std::vector<Finding>& findings) {
    Gauges gauges;
    add_findings(gauges, findings);
    for (const DeviceFacts& device : facts.devices)
        add_ports(gauges, device);
    for (const GroupFacts& group : facts.groups)
        for (std::size_t index = 0; group.covered && index < group.entries.size(); ++index)
            gauges.add("group_entry_ok", "Whether the entry's ports are there, active and as declared.",
                       {label("group", group.declared.name), label("entry", cat(index)),
                        label("selector", group.entries[index].text)},
                       is_entry_sound(facts, findings, group, index) ? 1 : 0);
    return gauges.text();
}

} // namespace rdma_stack
