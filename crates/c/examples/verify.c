// Verifies a batch of two claims, and then prints the verdict lines of a file of certificates.
//
//     cc verify.c $(pkg-config --cflags --libs quorate) -o verify
//     ./verify set-0.json certificates.jsonl

#include <quorate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Two keys, their proofs of possession, and their aggregate signature of "block 7".
static const char KEYS[] =
    "b1e6dbe8547e7a706979550fa5924fde554ec063f573a3886432622e2eadd912cbc3089d941d8fb5bf22fa92d89ee0ec"
    "a7b346f6d9894d410a80b2151b2e9022aff37fef814282654cfd05a27282534b3113a736abec3f5b99b916108bf050de";
static const char PROOFS[] =
    "960844c196f841f4e3c08c2207c1dc9172835c0a1c735502386ad4ffda68a81ef20e4b2091a607f49f8c87670b696eec"
    "0bb8c1800d57eb41d62c83cafe2ccb484c62ec62a2b7c8b86dab74e33021e22d1e432ceec9d8c5c12353935e76fc0588"
    "ad4ffc8a4fbd4f69be0b2f6bcd2b7f4d2a80c8d310612aaa5592d7994dd1c4e7a7fe94d95bca46e44ffb8c6436480445"
    "0e96135477ebc244aa39c67c82ff9736b789e22607389c2f8626e06dc0ff2fb9cb6e990b49a07913505fa3d762236227";
static const char SIGNATURE[] =
    "b99e2bd7071cbe4a49b46f79b95454042ed4a15ea70bf1d7a1e24fc38e1fef63787d3262dcacf2571067986840ebfb21"
    "07423a29c0a54095b1618845440d60042139e7dd03d9236285f46ee6a821336667a28d2434260c3d0347b6b9ccd6bd74";

static quorate_error error;

static void check(quorate_status status) {
    if (status != QUORATE_STATUS_OK) {
        fprintf(stderr, "error: %s\n", error.message);
        exit(2);
    }
}

static quorate_bytes from_hex(const char *hex, uint8_t *buffer) {
    size_t length = strlen(hex) / 2;
    for (size_t at = 0; at < length; at++) {
        sscanf(hex + 2 * at, "%2hhx", &buffer[at]);
    }
    return (quorate_bytes){buffer, length};
}

static quorate_bytes text(const char *string) { return (quorate_bytes){(const uint8_t *)string, strlen(string)}; }

static quorate_bytes read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    long length = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    uint8_t *data = length >= 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)length + 1) : NULL;
    if (!data || fread(data, 1, length, file) != (size_t)length) {
        perror(path);
        exit(2);
    }
    fclose(file);
    return (quorate_bytes){data, length};
}

static void verify_claims(void) {
    quorate_verifier *verifier;
    quorate_registry *registry;
    uint8_t keys[2 * 48], proofs[2 * 96], buffer[96];
    quorate_bytes tag = quorate_message_tag(QUORATE_SCHEME_MIN_PK);
    check(quorate_verifier_new(QUORATE_SCHEME_MIN_PK, tag, NULL, &verifier, &error));
    check(quorate_registry_new(verifier, &registry, &error));
    check(quorate_registry_add_with_proofs(registry, from_hex(KEYS, keys), from_hex(PROOFS, proofs), NULL, &error));

    uint32_t signers[] = {0, 1};
    quorate_bytes signature = from_hex(SIGNATURE, buffer);
    quorate_part right = {.message = text("block 7"), .registry = registry, .indices = signers, .index_count = 2};
    quorate_part wrong = {.message = text("block 8"), .registry = registry, .indices = signers, .index_count = 2};
    quorate_claim claims[] = {{signature, &right, 1}, {signature, &wrong, 1}};
    quorate_verdict verdicts[2];
    check(quorate_verify(verifier, claims, 2, verdicts, &error));
    for (int at = 0; at < 2; at++) {
        printf("claim %d: %s\n", at, verdicts[at] == QUORATE_VERDICT_VALID ? "true" : "false");
    }
    quorate_registry_free(registry);
    quorate_verifier_free(verifier);
}

static void verify_certificates(quorate_bytes set, quorate_bytes certificates) {
    quorate_engine *engine;
    char *lines;
    check(quorate_engine_new(&set, 1, NULL, &engine, &error));
    check(quorate_verify_certificates(engine, certificates, false, &lines, &error));
    fputs(lines, stdout);
    quorate_string_free(lines);
    quorate_engine_free(engine);
}

int main(int count, char **arguments) {
    if (count != 3) {
        fputs("usage: verify SET CERTIFICATES\n", stderr);
        return 2;
    }
    verify_claims();
    quorate_bytes set = read_file(arguments[1]);
    quorate_bytes certificates = read_file(arguments[2]);
    verify_certificates(set, certificates);
    free((void *)set.data);
    free((void *)certificates.data);
}
