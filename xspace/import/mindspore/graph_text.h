#pragma once

// Types and values of a graph as people read them: "float16[32,6,28,28]", "(1, 1)".

#include <string>

namespace xplainer::mindspore {

class TypeProto;
class ValueProto;

std::string TypeText(const TypeProto& type);
// Long tensors and lists are cut short.
std::string ValueText(const ValueProto& value);
std::string TypeOfValue(const ValueProto& value);

}  // namespace xplainer::mindspore
