#include "item/expression_codec.h"

#include <limits>

#include "base/bytes.h"
#include "base/overloaded.h"
#include "item/codec.h"
#include "item/limits.h"
#include "item/sequence.h"

namespace roundel::item {
namespace {

// The byte before a step of a path, and before an operand.
enum class StepTag : uint8_t { kName, kIndex };
enum class OperandTag : uint8_t { kPath, kValue, kCall };

template <typename Enum>
void AppendEnum(std::string& out, Enum value) {
  out += static_cast<char>(value);
}

template <typename Enum>
Enum ReadEnum(ByteReader& reader, Enum last) {
  const auto value = static_cast<Enum>(reader.Byte());
  if (value > last) reader.Fail();
  return value;
}

void AppendStep(std::string& out, const PathStep& step) {
  if (const auto* name = std::get_if<std::string>(&step)) {
    AppendEnum(out, StepTag::kName);
    AppendSized(out, *name);
  } else {
    AppendEnum(out, StepTag::kIndex);
    AppendVarint(out, std::get<uint32_t>(step));
  }
}

PathStep ReadStep(ByteReader& reader) {
  if (ReadEnum(reader, StepTag::kIndex) == StepTag::kName) return std::string(reader.Sized());
  const uint64_t index = reader.Varint();
  if (index > std::numeric_limits<uint32_t>::max()) reader.Fail();
  return static_cast<uint32_t>(index);
}

void AppendPath(std::string& out, const Path& path) {
  AppendSized(out, path.attribute);
  AppendSequence(out, path.steps, AppendStep);
}

Path ReadPath(ByteReader& reader) {
  return {std::string(reader.Sized()), ReadSequence(reader, ReadStep)};
}

void AppendOperand(std::string& out, const Operand& operand) {
  std::visit(Overloaded{
                 [&out](const Path& path) {
                   AppendEnum(out, OperandTag::kPath);
                   AppendPath(out, path);
                 },
                 [&out](const Value& value) {
                   AppendEnum(out, OperandTag::kValue);
                   AppendValue(out, value);
                 },
                 [&out](const Call& call) {
                   AppendEnum(out, OperandTag::kCall);
                   AppendEnum(out, call.function);
                   AppendSequence(out, call.arguments, AppendOperand);
                 },
             },
             operand);
}

// Here and below, `depth` counts the operators above.
Operand ReadOperand(ByteReader& reader, size_t depth) {
  if (depth > kMaxOperators) reader.Fail();
  const OperandTag tag = ReadEnum(reader, OperandTag::kCall);
  if (tag == OperandTag::kPath) return ReadPath(reader);
  if (tag == OperandTag::kValue) return ReadValue(reader);
  Call call{ReadEnum(reader, Function::kMinus), ReadSequence(reader, [depth](ByteReader& from) {
              return ReadOperand(from, depth + 1);
            })};
  if (call.arguments.size() != (call.function == Function::kSize ? 1U : 2U)) reader.Fail();
  return call;
}

void AppendCondition(std::string& out, const Condition& condition) {
  AppendEnum(out, condition.op);
  AppendSequence(out, condition.operands, AppendOperand);
  AppendSequence(out, condition.children, AppendCondition);
}

bool HasRightArity(const Condition& condition) {
  const size_t operands = condition.operands.size();
  const size_t children = condition.children.size();
  switch (condition.op) {
    case Operator::kAnd:
    case Operator::kOr:
      return operands == 0 && children >= 1;
    case Operator::kNot:
      return operands == 0 && children == 1;
    case Operator::kExists:
    case Operator::kNotExists:
      return operands == 1 && children == 0;
    case Operator::kBetween:
      return operands == 3 && children == 0;
    case Operator::kIn:
      return operands >= 2 && children == 0;
    default:
      return operands == 2 && children == 0;
  }
}

Condition ReadCondition(ByteReader& reader, size_t depth) {
  if (depth > kMaxOperators) reader.Fail();
  Condition condition{
      ReadEnum(reader, Operator::kOr),
      ReadSequence(reader, [depth](ByteReader& from) { return ReadOperand(from, depth + 1); }),
      ReadSequence(reader, [depth](ByteReader& from) { return ReadCondition(from, depth + 1); })};
  if (!HasRightArity(condition)) reader.Fail();
  return condition;
}

void AppendAction(std::string& out, const Action& action) {
  AppendEnum(out, action.verb);
  AppendPath(out, action.path);
  AppendOperand(out, action.operand);
}

Action ReadAction(ByteReader& reader) {
  return {ReadEnum(reader, Verb::kDelete), ReadPath(reader), ReadOperand(reader, 0)};
}

}  // namespace

std::string EncodeCondition(const Condition& condition) {
  std::string out;
  AppendCondition(out, condition);
  return out;
}

std::string EncodeUpdate(const Update& update) {
  std::string out;
  AppendSequence(out, update.actions, AppendAction);
  return out;
}

std::string EncodeProjection(const Projection& projection) {
  std::string out;
  AppendSequence(out, projection.paths, AppendPath);
  return out;
}

absl::StatusOr<Condition> DecodeCondition(std::string_view bytes) {
  return ReadWhole(bytes, "condition", [](ByteReader& reader) { return ReadCondition(reader, 0); });
}

absl::StatusOr<Update> DecodeUpdate(std::string_view bytes) {
  return ReadWhole(bytes, "update",
                   [](ByteReader& reader) { return Update{ReadSequence(reader, ReadAction)}; });
}

absl::StatusOr<Projection> DecodeProjection(std::string_view bytes) {
  return ReadWhole(bytes, "projection",
                   [](ByteReader& reader) { return Projection{ReadSequence(reader, ReadPath)}; });
}

}  // namespace roundel::item
