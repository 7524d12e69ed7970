// What a C host may do to the library. It signs with a copy of blst of its own, which is linked in beside the library's.
// Usage: faults SET CERTIFICATES COMPILED_SET. `.ci/checks/c.sh` runs it.

#undef NDEBUG
#include <assert.h>
#include <blst.h>
#include <pthread.h>
#include <quorate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEY = 48, SIGNATURE = 96, MANY = 4096 };

static const quorate_bytes NONE = {NULL, 0};
static const quorate_bytes MESSAGE = {(const uint8_t *)"block", 5};
static quorate_bytes set_file, certificate_file, compiled_set_file;
static quorate_error error;

#define OK(call) assert((call) == QUORATE_STATUS_OK)
#define FAILS(call, status, words) assert((call) == QUORATE_STATUS_##status && strstr(error.message, words))

// A copy at an odd address. Like all that these tests allocate, it is never freed.
static void *odd(const void *data, size_t length) { return memcpy((char *)malloc(length + 1) + 1, data, length); }

static quorate_bytes read_file(const char *path) {
    static uint8_t buffer[1 << 20];
    FILE *file = fopen(path, "rb");
    assert(file);
    size_t length = fread(buffer, 1, sizeof buffer, file);
    assert(feof(file) && fclose(file) == 0);
    return (quorate_bytes){odd(buffer, length), length};
}

static blst_scalar secret(uint64_t number) {
    blst_scalar scalar;
    blst_scalar_from_uint64(&scalar, (uint64_t[4]){number});
    return scalar;
}

static quorate_bytes key(uint64_t number) {
    blst_scalar scalar = secret(number);
    blst_p1 point;
    uint8_t bytes[KEY];
    blst_sk_to_pk_in_g1(&point, &scalar);
    blst_p1_compress(bytes, &point);
    return (quorate_bytes){odd(bytes, KEY), KEY};
}

static quorate_bytes sign_under(quorate_bytes tag, uint64_t number, quorate_bytes message) {
    blst_scalar scalar = secret(number);
    blst_p2 point;
    uint8_t bytes[SIGNATURE];
    blst_hash_to_g2(&point, message.data, message.length, tag.data, tag.length, NULL, 0);
    blst_sign_pk_in_g1(&point, &point, &scalar);
    blst_p2_compress(bytes, &point);
    return (quorate_bytes){odd(bytes, SIGNATURE), SIGNATURE};
}

static quorate_bytes sign(uint64_t number, quorate_bytes message) {
    return sign_under(quorate_message_tag(QUORATE_SCHEME_MIN_PK), number, message);
}

static quorate_verifier *new_verifier(quorate_scheme scheme, quorate_options options) {
    quorate_verifier *verifier;
    OK(quorate_verifier_new(scheme, quorate_message_tag(scheme), odd(&options, sizeof options), &verifier, NULL));
    return verifier;
}

// Index i has the secret key i + 1.
static quorate_registry *new_registry(const quorate_verifier *verifier) {
    quorate_registry *registry;
    OK(quorate_registry_new(verifier, &registry, NULL));
    for (uint32_t index = 0, first; index < 3; index++) {
        OK(quorate_registry_add_assuming_possession(registry, key(index + 1), &first, NULL));
        assert(first == index);
    }
    return registry;
}

static quorate_verdict alone(const quorate_verifier *verifier, quorate_bytes signature, quorate_part part) {
    quorate_verdict verdict;
    OK(quorate_verify(verifier, &(quorate_claim){signature, &part, 1}, 1, &verdict, NULL));
    return verdict;
}

static void assert_batch_works(const quorate_verifier *verifier) {
    quorate_part part = {.message = MESSAGE, .keys = key(1)};
    quorate_claim claims[] = {{sign(1, MESSAGE), &part, 1}, {sign(2, MESSAGE), &part, 1}};
    quorate_verdict verdicts[2];
    OK(quorate_verify(verifier, claims, 2, verdicts, NULL));
    assert(verdicts[0] == QUORATE_VERDICT_VALID && verdicts[1] == QUORATE_VERDICT_WRONG_SIGNATURE);
}

static void empty_slices_may_be_null(void) {
    quorate_verifier *verifier = new_verifier(QUORATE_SCHEME_MIN_PK, (quorate_options){0});
    quorate_registry *registry = new_registry(verifier);
    quorate_committee *committee;
    OK(quorate_verify(verifier, NULL, 0, NULL, NULL));
    OK(quorate_registry_add_with_proofs(registry, NONE, NONE, NULL, NULL));
    OK(quorate_committee_new(registry, NULL, 0, &committee, NULL));
    assert(alone(verifier, sign(1, NONE), (quorate_part){.keys = key(1)}) == QUORATE_VERDICT_VALID);
    assert(alone(verifier, NONE, (quorate_part){.keys = key(1)}) == QUORATE_VERDICT_BAD_ENCODING);
    assert(alone(verifier, sign(1, NONE), (quorate_part){0}) == QUORATE_VERDICT_NO_KEYS);
    assert(alone(verifier, sign(1, NONE), (quorate_part){.registry = registry}) == QUORATE_VERDICT_NO_KEYS);
    assert(alone(verifier, sign(1, NONE), (quorate_part){.committee = committee}) == QUORATE_VERDICT_NO_KEYS);
    quorate_verdict verdict;
    OK(quorate_verify(verifier, &(quorate_claim){sign(1, NONE), NULL, 0}, 1, &verdict, NULL));
    assert(verdict == QUORATE_VERDICT_NO_KEYS);

    quorate_verifier_free(verifier);
    quorate_registry_free(registry);
    quorate_committee_free(committee);
    quorate_verifier_free(NULL);
    quorate_string_free(NULL);
}

static void buffers_may_be_at_odd_addresses(void) {
    quorate_verifier *verifier = new_verifier(QUORATE_SCHEME_MIN_PK, (quorate_options){0});
    quorate_registry *registry = new_registry(verifier);
    const uint32_t *indices = odd((uint32_t[]){2, 1}, 2 * sizeof(uint32_t));
    quorate_committee *committee = NULL;
    void *out = odd(&committee, sizeof committee);
    OK(quorate_committee_new(registry, indices, 2, out, NULL));
    memcpy(&committee, out, sizeof committee);

    quorate_part parts[] = {
        {.message = MESSAGE, .registry = registry, .indices = indices, .index_count = 2},
        {.message = MESSAGE, .committee = committee, .bitmap = {odd("\1", 1), 1}},
    };
    quorate_claim claim = {sign(3 + 2 + 3, MESSAGE), odd(parts, sizeof parts), 2};
    quorate_verdict verdict;
    OK(quorate_verify(verifier, odd(&claim, sizeof claim), 1, &verdict, NULL));
    assert(verdict == QUORATE_VERDICT_VALID);
}

static void mistakes_are_codes_with_a_message(void) {
    quorate_bytes proof_tag = {(const uint8_t *)"PROOF", 5};
    quorate_verifier *verifier = new_verifier(QUORATE_SCHEME_MIN_PK, (quorate_options){.proof_tag = proof_tag});
    quorate_verifier *unmade = verifier;
    FAILS(quorate_verifier_new(0, NONE, NULL, &unmade, &error), BAD_ARGUMENT, "empty");
    assert(!unmade);
    FAILS(quorate_verifier_new(2, MESSAGE, NULL, &unmade, &error), BAD_ARGUMENT, "no scheme 2");
    FAILS(quorate_verifier_new(0, MESSAGE, &(quorate_options){.backend = "fast"}, &unmade, &error), BAD_ARGUMENT, "avx2");
    FAILS(quorate_verifier_new(0, MESSAGE, NULL, NULL, &error), BAD_ARGUMENT, "`out` is NULL");

    quorate_registry *registry = new_registry(verifier);
    FAILS(quorate_registry_add_with_proofs(registry, key(9), NONE, NULL, &error), BAD_ARGUMENT, "0 proofs");
    FAILS(quorate_registry_add_with_proofs(registry, key(9), sign(9, key(9)), NULL, &error), BAD_KEY, "possession");
    OK(quorate_registry_add_with_proofs(registry, key(9), sign_under(proof_tag, 9, key(9)), NULL, NULL));
    assert(quorate_registry_count(registry) == 4);

    quorate_part part = {.registry = registry, .keys = key(1)};
    quorate_claim claim = {sign(1, NONE), &part, 1};
    quorate_verdict verdict = QUORATE_VERDICT_VALID;
    FAILS(quorate_verify(verifier, &claim, 1, &verdict, &error), BAD_ARGUMENT, "a part has");
    assert(verdict == QUORATE_VERDICT_UNDECIDED);
    FAILS(quorate_verify(NULL, &claim, 1, &verdict, &error), BAD_ARGUMENT, "`verifier` is NULL");
    verdict = QUORATE_VERDICT_VALID;
    FAILS(quorate_verify(verifier, NULL, 1, &verdict, &error), BAD_ARGUMENT, "`claims` is NULL");
    assert(verdict == QUORATE_VERDICT_UNDECIDED);
    part = (quorate_part){.keys = {key(1).data, SIZE_MAX}};
    FAILS(quorate_verify(verifier, &claim, 1, &verdict, &error), BAD_ARGUMENT, "`keys` cannot have a length");
    part = (quorate_part){.registry = registry};
    quorate_verifier *other = new_verifier(QUORATE_SCHEME_MIN_SIG, (quorate_options){0});
    FAILS(quorate_verify(other, &claim, 1, &verdict, &error), BAD_ARGUMENT, "another scheme");
}

static void certificates_get_lines(void) {
    quorate_engine *engine;
    char *lines;
    FAILS(quorate_engine_new(&certificate_file, 1, NULL, &engine, &error), BAD_INPUT, "sets[0]: it holds certificates");
    OK(quorate_engine_new(odd(&compiled_set_file, sizeof compiled_set_file), 1, NULL, &engine, NULL));
    OK(quorate_verify_certificates(engine, certificate_file, true, &lines, NULL));
    assert(strstr(lines, "\"certified\"") && !strstr(lines, "\"final\""));
    quorate_string_free(lines);
    OK(quorate_verify_certificates(engine, NONE, false, &lines, NULL));
    assert(strcmp(lines, "") == 0);
    quorate_string_free(lines);
    FAILS(quorate_verify_certificates(engine, set_file, false, &lines, &error), BAD_INPUT, "holds a validator set");
    quorate_engine_free(engine);
}

static void *verify_on(void *backend) {
    quorate_verifier *verifier = new_verifier(QUORATE_SCHEME_MIN_PK, (quorate_options){.backend = backend});
    static const uint32_t zeros[MANY];
    quorate_part part = {.message = MESSAGE, .registry = new_registry(verifier), .indices = zeros, .index_count = MANY};
    assert(alone(verifier, sign(MANY, MESSAGE), part) == QUORATE_VERDICT_VALID);
    assert_batch_works(verifier);
    certificates_get_lines();
    return NULL;
}

static void a_small_stack_is_enough(const char *backend) {
    pthread_attr_t small;
    pthread_t thread;
    assert(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 128 << 10) == 0);
    assert(pthread_create(&thread, &small, verify_on, (void *)backend) == 0 && pthread_join(thread, NULL) == 0);
}

static void a_forked_child_uses_and_frees_handles(void) {
    quorate_verifier *verifier = new_verifier(QUORATE_SCHEME_MIN_PK, (quorate_options){.threads = 2});
    assert_batch_works(verifier);
    int status;
    if (fork() == 0) {
        alarm(60);
        assert_batch_works(verifier);
        quorate_verifier_free(verifier);
        certificates_get_lines();
        _exit(0);
    }
    assert(wait(&status) > 0 && status == 0);
}

int main(int count, char **arguments) {
    assert(count == 4);
    set_file = read_file(arguments[1]);
    certificate_file = read_file(arguments[2]);
    compiled_set_file = read_file(arguments[3]);

    empty_slices_may_be_null();
    buffers_may_be_at_odd_addresses();
    mistakes_are_codes_with_a_message();
    certificates_get_lines();
    a_small_stack_is_enough("blst");
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        a_small_stack_is_enough("avx2");
    }
#endif
    a_forked_child_uses_and_frees_handles();
    puts("faults.c: passed");
}
