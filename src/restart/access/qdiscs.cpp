#include "restart/access/qdiscs.h"

#include "base/retry.h"

#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>

namespace rdma_stack {
namespace {

// A qdisc, a class or a filter.
using Part = Message<tcmsg>;

// Others, such as drr and hfsc, drop every packet until they have their classes and filters.
constexpr std::string_view simple_qdiscs[] = {"bfifo",   "cake", "clsact", "codel",   "fq",    "fq_codel",
                                              "ingress", "mq",   "netem",  "noqueue", "pfifo", "pfifo_fast",
                                              "pie",     "prio", "sfq",    "tbf"};

std::string handle_text(uint32_t handle) {
    if (handle == TC_H_ROOT || handle == TC_H_INGRESS)
        return handle == TC_H_ROOT ? "root" : "ingress";
    return cat(hex(handle >> 16, 1), ':', TC_H_MIN(handle) == 0 ? "" : hex(TC_H_MIN(handle), 1));
}

std::string name_of(const Part& part) {
    return cat(TC_H_MIN(part.header.tcm_handle) == 0 ? "qdisc " : "class ", part.attributes.text(TCA_KIND), ' ',
               handle_text(part.header.tcm_handle), " at ", handle_text(part.header.tcm_parent));
}

template <typename Options>
void edit(Attributes& attributes, uint16_t id, const auto& change) {
    auto options = from_bytes<Options>(attributes.raw(id));
    change(options);
    attributes.set_raw(id, bytes_of(options));
}

// Without the link's index and the counters.
std::string lasting_bytes(const Part& part) {
    Part kept{{.tcm_handle = part.header.tcm_handle, .tcm_parent = part.header.tcm_parent}};
    for (const Attributes::Item& item : part.attributes.items())
        if (item.id() == TCA_KIND || item.id() == TCA_OPTIONS)
            kept.attributes.set_raw(item.type, item.value);
    if (kept.attributes.text(TCA_KIND) == "sfq")
        edit<tc_sfq_qopt_v1>(kept.attributes, TCA_OPTIONS, [](auto& sfq) { sfq.stats = {}; });
    if (name_of(kept).starts_with("qdisc htb ")) {
        Attributes options = kept.attributes.nested(TCA_OPTIONS);
        edit<tc_htb_glob>(options, TCA_HTB_INIT, [](auto& htb) { htb.direct_pkts = 0; });
        kept.attributes.set_nested(TCA_OPTIONS, options);
    }
    return kept.bytes();
}

// What the kernel must be given, so that it reports the same again.
Part as_request(Part part) {
    const std::string kind = part.attributes.text(TCA_KIND);
    // SFQ cuts its flows down to a limit that it is given, but not to the one that it has by default.
    if (kind == "sfq")
        edit<tc_sfq_qopt_v1>(part.attributes, TCA_OPTIONS,
                             [](auto& sfq) { sfq.v0.limit = sfq.v0.limit < sfq.v0.flows ? 0 : sfq.v0.limit; });
    Attributes options = part.attributes.nested(TCA_OPTIONS);
    if (kind == "htb" && options.has(TCA_HTB_INIT)) {
        edit<tc_htb_glob>(options, TCA_HTB_INIT, [](auto& htb) { htb.version = TC_HTB_PROTOVER; });
    } else if (kind == "codel" || kind == "fq_codel") {
        // CoDel counts in units of 1,024 ns, and rounds down both when it reports a time and when it is given one.
        const auto threshold = kind == "codel" ? uint16_t{TCA_CODEL_CE_THRESHOLD} : uint16_t{TCA_FQ_CODEL_CE_THRESHOLD};
        for (const uint16_t id : {uint16_t{TCA_CODEL_TARGET}, uint16_t{TCA_CODEL_INTERVAL}, threshold})
            if (options.has(id))
                options.set_u32(id, options.u32(id) + 1);
    } else {
        return part;
    }
    part.attributes.set_nested(TCA_OPTIONS, options);
    return part;
}

std::vector<Part> list(Netlink& kernel, uint16_t type, int index, uint32_t parent) {
    const Part question{{.tcm_ifindex = index, .tcm_parent = parent}};
    std::vector<Part> parts;
    for (const std::string& payload : kernel.dump(type, question.bytes(), "cannot list qdiscs and filters"))
        parts.push_back(Part::parse(payload));
    return parts;
}

// A filter's options hold counters and times, so only its presence is kept. Returns whether there is any.
bool add_filters(Netlink& kernel, Link& link, uint32_t parent) {
    const std::vector<Part> filters = list(kernel, RTM_GETTFILTER, link.id.index, parent);
    for (const auto& [header, attributes] : filters)
        link.attachments[cat("filter ", attributes.text(TCA_KIND), " pref ", header.tcm_info >> 16, " at ",
                             handle_text(parent))];
    return !filters.empty();
}

void add_qdiscs(Netlink& kernel, Link& link, std::vector<Part> parts) {
    for (const Part& qdisc : std::vector(parts))
        if (qdisc.attributes.text(TCA_KIND) == "htb")
            std::ranges::move(list(kernel, RTM_GETTCLASS, link.id.index, qdisc.header.tcm_handle),
                              std::back_inserter(parts));
    bool filters_egress = false;
    for (const auto& [header, attributes] : parts) {
        const std::string kind = attributes.text(TCA_KIND);
        if (kind == "clsact") {
            add_filters(kernel, link, TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_INGRESS));
            filters_egress |= add_filters(kernel, link, TC_H_MAKE(TC_H_CLSACT, TC_H_MIN_EGRESS));
        } else {
            filters_egress |= add_filters(kernel, link, header.tcm_handle) && kind != "ingress";
        }
    }
    for (const Part& part : parts) {
        // Any filter on the way out may choose HTB's class. Without it, all traffic would be held to the default one.
        const std::string kind = part.attributes.text(TCA_KIND);
        const bool can_return = contains(simple_qdiscs, kind) || (kind == "htb" && !filters_egress);
        link.attachments[name_of(part)] = can_return ? lasting_bytes(part) : "";
    }
}

// Qdiscs first, then classes from the top: HTB takes a class whose parent is not there, and puts it at the top.
int64_t depth_of(const Part& part) {
    const std::string options = part.attributes.nested(TCA_OPTIONS).raw(TCA_HTB_PARMS);
    return TC_H_MIN(part.header.tcm_handle) == 0 ? 0 : TC_HTB_MAXDEPTH - int64_t{from_bytes<tc_htb_opt>(options).level};
}

} // namespace

void read_qdiscs(const std::map<int, Link*>& links) {
    Netlink kernel(NETLINK_ROUTE);
    std::map<int, std::vector<Part>> qdiscs;
    for (const Part& qdisc : list(kernel, RTM_GETQDISC, 0, 0))
        // One without a handle is the kernel's own choice, which the link's attributes name.
        if (qdisc.header.tcm_handle != 0 && links.contains(qdisc.header.tcm_ifindex))
            qdiscs[qdisc.header.tcm_ifindex].push_back(qdisc);
    for (auto& [index, own] : qdiscs)
        add_qdiscs(kernel, *links.at(index), std::move(own));
}

void write_qdiscs(int index, const Parameters& attachments) {
    std::multimap<int64_t, Part> waiting;
    for (const auto& [name, message] : attachments) {
        if ((name.starts_with("qdisc ") || name.starts_with("class ")) && !message.empty()) {
            const Part part = as_request(Part::parse(message));
            waiting.emplace(depth_of(part), part)->second.header.tcm_ifindex = index;
        }
    }
    // One that is there is refused, and so is a qdisc whose parent is not there yet.
    const auto add = [](const auto& each) {
        return attempt([&] {
            Netlink(NETLINK_ROUTE)
                .request(each.first == 0 ? RTM_NEWQDISC : RTM_NEWTCLASS, NLM_F_CREATE | NLM_F_EXCL, each.second.bytes(),
                         "cannot add a qdisc");
        });
    };
    while (std::erase_if(waiting, add) > 0) {
    }
}

} // namespace rdma_stack
