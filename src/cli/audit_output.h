#pragma once

#include "audit/rules.h"

namespace rdma_stack {

void print_audit_text(const audit::Fabric& fabric, const audit::Verdict& verdict);
void print_audit_json(const audit::Fabric& fabric, const audit::Verdict& verdict);
void print_audit_csv(const audit::Fabric& fabric, const audit::Verdict& verdict);

} // namespace rdma_stack
