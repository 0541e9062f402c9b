#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "xspace/hlo/module.h"

namespace xplainer::hlo {

namespace proto {
class Attributes;
}

// Names and values as HLO text spells them, in its order.
using Attributes = std::vector<std::pair<std::string_view, std::string>>;

// What the opcode takes, such as dimensions and windows. An async-start has those of its op.
Attributes OpcodeAttributes(const Instruction& instruction);
// The same, then the computations that it calls, its sharding and its frontend attributes. `sigil`
// goes before each name.
Attributes AllAttributes(const Instruction& instruction, std::string_view sigil);

// {a="x",b="y"}
std::string FrontendAttributesText(const proto::Attributes& attributes);

}  // namespace xplainer::hlo
