# The fuzzers, for scripts/fuzz, which runs this from the root of the repository, and sets `out` and
# the toolchain's `prefix`. Each group of sources is compiled as one file.

MAKEFLAGS += --no-builtin-rules
CXX := clang++-19
sanitizers := address,undefined
CXXFLAGS := -std=c++20 -O1 -gline-tables-only -I. -isystem $(out)/../generated \
            -fsanitize=fuzzer-no-link,$(sanitizers) -fno-sanitize-recover=all
# libstdc++ 12 calls what it has itself deprecated.
CXXFLAGS += -Wno-deprecated-declarations
CXXFLAGS += -include base/absl_compat.h
# Debian's clang has libFuzzer, and takes the libraries, the standard one too, from the toolchain.
ifneq ($(prefix),/usr)
CXX += --gcc-install-dir=$(dir $(shell $(prefix)/bin/g++ -print-libgcc-file-name))
CXXFLAGS += -isystem $(prefix)/include -DNDEBUG
# The toolchain's linker would mix its own glibc with Debian's.
LDLIBS := --ld-path=/usr/bin/ld -L$(prefix)/lib -Wl,-rpath,$(prefix)/lib
endif
LDLIBS += -lfmt -lspdlog -lxxhash -lssl -lcrypto -lsimdjson -lnghttp2 -lz \
          $(shell $(prefix)/bin/pkg-config --libs absl_statusor absl_flat_hash_map absl_time protobuf)

base := $(wildcard base/*.cc) tests/fuzz/entry.cc
item := $(wildcard item/*.cc)
number := tests/fuzz/number_fuzzer.cc
expression := tests/fuzz/expression_fuzzer.cc
signature := tests/fuzz/signature_fuzzer.cc $(wildcard net/http/*.cc) \
             router/http/authorization.cc router/http/invocation.cc router/http/verifier.cc
xml := tests/fuzz/xml_fuzzer.cc transfer/xml.cc
policy := tests/fuzz/policy_fuzzer.cc $(wildcard policy/*.cc)
keys := tests/fuzz/keys_fuzzer.cc $(wildcard encryption/*.cc) node/store/wrapped_key.cc \
        node/store/fast_crc.cc
time := tests/fuzz/time_fuzzer.cc cli/time_syntax.cc cluster/recovery.cc
filter := tests/fuzz/filter_fuzzer.cc trigger/filter.cc
wal := tests/fuzz/wal_fuzzer.cc node/store/wal_packing.cc
json := tests/fuzz/json_fuzzer.cc
dynamodb := $(wildcard router/dynamodb/*.cc)
partiql := tests/fuzz/partiql_fuzzer.cc $(wildcard router/partiql/bind_*.cc) \
           $(patsubst %,router/partiql/%.cc,lexer term_parser syntax statement keys plan bookmark)
grpc := tests/fuzz/grpc_fuzzer.cc $(wildcard net/grpc/*.cc) \
        $(patsubst %,net/%.cc,socket_loop core_chooser stream endpoint address tls_context \
                              certificates)
copy := tests/fuzz/copy_fuzzer.cc $(patsubst %,transfer/%.cc,ini copy_state shard_frontier) \
        $(patsubst %,router/dynamodb/%.cc,reader value_reader dom writer errors)
rules := router/errors.cc router/scheduler.cc cluster/table.cc cluster/recovery.cc \
         $(patsubst %,router/ops/%.cc,validate tables/table_rules transactions/transact_write_items)

$(out)/number $(out)/expression $(out)/partiql $(out)/policy: $(out)/item.o
$(out)/json $(out)/signature: $(out)/dynamodb.o
$(out)/json $(out)/signature $(out)/copy: $(out)/item.o $(out)/rules.o \
    $(out)/../proto/libroundel_api.a $(out)/../proto/libroundel_wire.a
$(out)/keys: LDLIBS += -lisal -lrocksdb $(shell $(prefix)/bin/pkg-config --libs absl_strings)
# Decoding refers to the work that would follow it, and so to the whole router, but never starts it.
# A call of address zero means that `rules` lacks a source.
$(out)/json $(out)/signature $(out)/copy $(out)/partiql $(out)/time: \
    LDFLAGS := -no-pie -Wl,--unresolved-symbols=ignore-in-object-files

$(addprefix $(out)/,number expression signature json partiql grpc xml copy time filter policy keys wal): %: %.o $(out)/base.o
	$(CXX) -fsanitize=fuzzer,$(sanitizers) $(LDFLAGS) $^ $(LDLIBS) -o $@

.SECONDEXPANSION:
$(out)/%.o: $$($$*) tests/fuzz/Makefile $(out)/toolchain
	$(CXX) $(CXXFLAGS) -MMD -MP $(addprefix -include ,$($*)) -x c++ -c /dev/null -o $@

-include $(wildcard $(out)/*.d)
