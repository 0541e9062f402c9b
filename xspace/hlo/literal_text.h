#pragma once

#include <string>

#include "protos/hlo.pb.h"

namespace xplainer::hlo {

// A constant's values, such as "{ { 1, 2.5 }, { -inf, 0 } }". It is "{...}" if there are more than
// `most_elements`, or if they are not stored or of a type that is not decoded.
void AppendLiteral(std::string& out, const proto::Literal& literal, double most_elements);

}  // namespace xplainer::hlo
