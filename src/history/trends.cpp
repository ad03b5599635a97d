#include "history/trends.h"

#include "host/rdma/node_descriptions.h"

namespace rdma_stack {

Trends::Trends(const Root& root, const Strings* only)
    : root_(root), stored_(read_history(root, only)), now_(read_uptime(root)) {
    for (const DeviceEntry& device : list_device_entries(root))
        device_ids_[device.name] = device.id;
}

std::vector<Trend> Trends::of(const CountedPort& port, const Counters& counters, Seconds window) const {
    std::vector<Trend> trends;
    for (const Counter& counter : counters)
        trends.push_back({counter, {0, counter.value.value_or(0)}, 0, "/proc/uptime cannot be read"});
    if (!now_ || counters.empty())
        return trends;

    // The present is one more sample, which is not stored.
    const auto id = device_ids_.find(port.id.device);
    PortSample sample = identify_port(root_, port, id == device_ids_.end() ? 0 : id->second);
    sample.counters = counters;
    sample.condition = "present";
    History history{stored_.history.time};
    if (const auto known = stored_.history.ports.find(sample.key); known != stored_.history.ports.end())
        history.ports.insert(*known);
    add_samples(history, {sample}, *now_, FirstTotal::in_doubt);

    const Series& creations = history.ports[sample.key].counters[std::string(creations_counter)];
    for (Trend& trend : trends) {
        trend.creations = measure_rise(creations, *now_, std::min(window, one_hour)).possible;
        const Series& series = history.ports[sample.key].counters[trend.counter.name];
        trend.rise = measure_rise(series, *now_, window);
        trend.watched = std::min(window, *now_ - series.first_read);
        trend.doubt = stored_.state != StoredHistory::State::sound ? state_text(stored_.state)
                                                                   : "the samples do not show when that was";
    }
    return trends;
}

} // namespace rdma_stack
