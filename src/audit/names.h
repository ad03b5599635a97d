#pragma once

#include "audit/fabric.h"

#include <string_view>

// What a node description says, judged from its text alone.
namespace rdma_stack::audit {

// Text that a vendor put there: "MT4123 ConnectX6 Mellanox Technologies".
bool is_factory_text(std::string_view description);

// The first word that is not a device name: "node01" in "node01 HCA-1" and "mlx5_0 node01". Empty if there is none.
std::string_view host_word(std::string_view description);

// The last word, or the first if the host's name is last. Empty if there is only that name.
std::string_view rail_word(std::string_view description, std::string_view host);

// The part of a switch that does SHARP reductions, and joins the fabric as a channel adapter.
bool is_aggregation_node(std::string_view description);

// For formats that give no node type.
Kind kind_from_description(std::string_view description);

} // namespace rdma_stack::audit
