#include "tests/sim/recreation.h"

namespace roundel::sim {

template <typename Request>
Task<ResultOf<Request>> Recreation::Insist(const Request& request) {
  while (true) {
    ResultOf<Request> result = co_await cluster().AnyRouter().Send(request, 2s);
    if (result.ok() || !router::DescribeError(result.status()).retryable) co_return result;
    co_await Sleep(cluster().loop(), 50ms);
  }
}

Task<> Recreation::Step() {
  if (std::exchange(busy_, true)) co_return;
  const Key key{table(), "key"};
  for (const int64_t count : {1, 2}) {
    const router::UpdateItemRequest addition = Add(key, std::to_string(Fresh()));
    const auto sum = co_await Insist(addition);
    if (!sum.ok() || ValueOf(sum->attributes) != count) {
      Fail(fmt::format("expected a count of {}: {}", count, sum.status().ToString()));
    }
  }
  router::DeleteTableRequest deletion = DeleteTable(table());
  deletion.set_request_id(std::to_string(Fresh()));
  absl::Status status = (co_await Insist(deletion)).status();
  if (!status.ok()) Fail(status.ToString());

  // The name is taken until every partition has dropped the old table.
  router::CreateTableRequest creation = Create(table());
  do {
    co_await Sleep(cluster().loop(), 50ms);
    creation.request_id = std::to_string(Fresh());
    status = (co_await Insist(creation)).status();
  } while (absl::IsAlreadyExists(status));
  if (!status.ok()) Fail(status.ToString());
  world().Count("tables re-created");
  busy_ = false;
}

}  // namespace roundel::sim
