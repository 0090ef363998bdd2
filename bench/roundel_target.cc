#include <absl/strings/str_join.h>

#include <string>
#include <utility>

#include "base/status.h"
#include "bench/table_layout.h"
#include "bench/target.h"
#include "bench/transport.h"

namespace roundel::bench {
namespace {

v1::Value& Attribute(v1::Item& item, const char* name) {
  return (*item.mutable_attributes())[name];
}

std::string ErrorName(const v1::Failure& failure) {
  if (!failure.detail().name().empty()) return failure.detail().name();
  return absl::StatusCodeToString(static_cast<absl::StatusCode>(failure.code()));
}

Answer AnswerOf(const v1::PipelineResponse& response) {
  Answer answer{.slot = response.tag()};
  if (response.has_get_item()) {
    answer.read_units = response.get_item().consumed_capacity().units();
    if (!response.get_item().has_item()) answer.outcome = Answer::Outcome::kNoItem;
  } else if (response.has_put_item()) {
    answer.write_units = response.put_item().consumed_capacity().units();
  } else if (response.has_update_item()) {
    answer.write_units = response.update_item().consumed_capacity().units();
  } else if (response.has_transact_write_items()) {
    answer.write_units = response.transact_write_items().consumed_capacity(0).units();
  } else if (response.has_query()) {
    answer.read_units = response.query().consumed_capacity().units();
    if (response.query().items().empty()) answer.outcome = Answer::Outcome::kNoItem;
  } else {
    answer.error = ErrorName(response.failure());
    answer.message = response.failure().message();
    answer.outcome = OutcomeOfError(answer.error);
  }
  return answer;
}

class RoundelTarget : public Target {
 public:
  RoundelTarget(std::unique_ptr<Transport> transport, Duration timeout, const Access& access)
      : transport_(std::move(transport)),
        timeout_millis_(std::chrono::ceil<std::chrono::milliseconds>(timeout).count()),
        table_(access.table),
        ordered_(access.workload.Has(Kind::kScan)),
        indexed_(access.workload.Has(Kind::kIndexedUpdate)) {
    put_.mutable_put_item()->set_table_name(table_);
    transact_.mutable_transact_write_items()->add_writes()->set_table_name(table_);
    transact_.mutable_transact_write_items()->add_writes()->set_table_name(table_);

    v1::GetItemRequest& get = *get_.mutable_get_item();
    get.set_table_name(table_);
    get.set_consistent_read(!access.eventual);

    v1::QueryRequest& scan = *scan_.mutable_query();
    scan.set_table_name(table_);
    scan.set_consistent_read(!access.eventual);
    scan.set_key_condition_expression(ScanCondition(access.workload));
    scan.set_backward(access.workload.ScansBackwards());

    v1::UpdateItemRequest& add = *add_.mutable_update_item();
    add.set_table_name(table_);
    Attribute(*add.mutable_key(), kHashKey).set_s("counter");
    add.set_update_expression("ADD n :one");
    (*add.mutable_expression_attribute_values())[":one"].set_n("1");
    add.set_return_values(v1::RETURN_VALUES_UPDATED_NEW);
  }

  // Creates the table if it is missing, and checks its keys through each of the endpoints.
  absl::Status PrepareTable(size_t endpoints) {
    v1::PipelineRequest describe;
    describe.mutable_describe_table()->set_table_name(table_);
    if (ErrorName(Call(describe).failure()) == "ResourceNotFoundException") {
      const v1::PipelineResponse created = Call(CreateRequest());
      // Another generator may have been quicker.
      if (created.has_failure() && ErrorName(created.failure()) != "ResourceInUseException") {
        return absl::AbortedError(created.failure().message());
      }
    }
    for (size_t i = 0; i < endpoints; ++i) {
      const v1::PipelineResponse described = Call(describe);
      if (described.has_failure()) return absl::AbortedError(described.failure().message());
      RETURN_IF_ERROR(CheckKeys(described.describe_table().table()));
    }
    return absl::OkStatus();
  }

  void Send(Slot slot, const Request& request) override { Dispatch(slot, Fill(request)); }

  std::optional<Answer> Receive(Instant until) override {
    const v1::PipelineResponse* response = transport_->Receive(until);
    if (!response) return std::nullopt;
    return AnswerOf(*response);
  }

 private:
  void SetKey(v1::Item& item, uint64_t key) const {
    Attribute(item, kHashKey).set_s(HashKeyOf(key, ordered_));
    if (ordered_) Attribute(item, kRangeKey).set_n(std::to_string(key));
  }

  void SetItem(v1::Item& item, uint64_t key, std::string_view value) const {
    SetKey(item, key);
    Attribute(item, "v").mutable_b()->assign(value);
    if (indexed_) Attribute(item, kIndexKey).set_s(IndexKeyOf(key));
  }

  v1::PipelineRequest& Fill(const Request& request) {
    switch (request.verb) {
      case Request::Verb::kGet:
        SetKey(*get_.mutable_get_item()->mutable_key(), request.key);
        return get_;
      case Request::Verb::kPut:
        SetItem(*put_.mutable_put_item()->mutable_item(), request.key, request.value);
        return put_;
      case Request::Verb::kTransact: {
        uint64_t key = request.key;
        for (v1::TransactWrite& write :
             *transact_.mutable_transact_write_items()->mutable_writes()) {
          SetItem(*write.mutable_put_item(), key++, request.value);
        }
        return transact_;
      }
      case Request::Verb::kScan: {
        auto& values = *scan_.mutable_query()->mutable_expression_attribute_values();
        values[":run"].set_s(HashKeyOf(request.key, ordered_));
        values[":from"].set_n(std::to_string(request.key));
        scan_.mutable_query()->set_limit(request.length);
        return scan_;
      }
      case Request::Verb::kAdd:
        break;
    }
    return add_;
  }

  void Dispatch(Slot slot, v1::PipelineRequest& request) {
    request.set_tag(slot);
    request.set_timeout_millis(timeout_millis_);
    transport_->Send(request);
  }

  v1::PipelineResponse Call(v1::PipelineRequest request) {
    Dispatch(0, request);
    while (true) {
      if (const v1::PipelineResponse* response = transport_->Receive(Now() + 1s)) return *response;
    }
  }

  v1::PipelineRequest CreateRequest() const {
    v1::PipelineRequest request;
    v1::CreateTableRequest& create = *request.mutable_create_table();
    create.set_table_name(table_);
    create.mutable_partition_key()->set_name(kHashKey);
    create.mutable_partition_key()->set_type(v1::KEY_TYPE_STRING);
    if (ordered_) {
      create.mutable_sort_key()->set_name(kRangeKey);
      create.mutable_sort_key()->set_type(v1::KEY_TYPE_NUMBER);
    }
    if (indexed_) {
      v1::Index& index = *create.add_indexes();
      index.set_index_name(kIndexName);
      index.set_kind(v1::INDEX_KIND_GLOBAL);
      v1::KeyAttribute& key = *index.add_partition_key();
      key.set_name(kIndexKey);
      key.set_type(v1::KEY_TYPE_STRING);
    }
    return request;
  }

  absl::Status CheckKeys(const v1::TableDescription& table) const {
    if (indexed_ && table.indexes().empty()) return MissingIndex();
    const auto is = [](const v1::KeyAttribute& key, const char* name, v1::KeyType type) {
      return key.name() == name && key.type() == type;
    };
    if (is(table.partition_key(), kHashKey, v1::KEY_TYPE_STRING) &&
        (ordered_ ? is(table.sort_key(), kRangeKey, v1::KEY_TYPE_NUMBER) : !table.has_sort_key())) {
      return absl::OkStatus();
    }
    return WrongKeys(ordered_);
  }

  std::unique_ptr<Transport> transport_;
  uint32_t timeout_millis_;
  std::string table_;
  bool ordered_;
  bool indexed_;
  // Kept from request to request, so that sending one allocates little.
  v1::PipelineRequest get_;
  v1::PipelineRequest put_;
  v1::PipelineRequest scan_;
  v1::PipelineRequest add_;
  v1::PipelineRequest transact_;
};

absl::StatusOr<std::unique_ptr<Target>> OpenRoundel(std::unique_ptr<Transport> transport,
                                                    const Connection& connection,
                                                    const Access& access) {
  auto target = std::make_unique<RoundelTarget>(std::move(transport), connection.timeout, access);
  if (const absl::Status status = target->PrepareTable(connection.endpoints.size()); !status.ok()) {
    return WithContext(status, fmt::format("preparing the table {} at {}", access.table,
                                           absl::StrJoin(connection.endpoints, ",")));
  }
  return target;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> OpenRoundelUnary(const Connection& connection,
                                                         const Access& access) {
  ASSIGN_OR_RETURN(auto calls, GrpcCalls::Open(connection));
  return OpenRoundel(MakeUnaryTransport(std::move(calls), connection), connection, access);
}

absl::StatusOr<std::unique_ptr<Target>> OpenRoundelStream(const Connection& connection,
                                                          const Access& access) {
  ASSIGN_OR_RETURN(auto calls, GrpcCalls::Open(connection));
  return OpenRoundel(MakeStreamTransport(std::move(calls), connection), connection, access);
}

}  // namespace roundel::bench
