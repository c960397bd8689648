/* The constants of mlpk_scalar_math.h and mlpk_vector_math.h. Polynomials run from the constant term up.
   Written by scripts/fit_polynomials.py.
   SPDX-License-Identifier: 0BSD */
#ifndef MLPK_TABLES_H
#define MLPK_TABLES_H

#include <stdint.h>

#define MLPK_COUNT(table) ((int)(sizeof(table) / sizeof((table)[0])))

/* clang-format off */

/* exp(r) = 1 + r + r^2 P(r) for |r| <= log(2) / 2, to 2.6e-19 */
static const double mlpk_expm1_terms[] = {
    0x1.0000000000000p-1, 0x1.5555555555559p-3, 0x1.555555555553fp-5, 0x1.111111110f6d1p-7,
    0x1.6c16c16c1f094p-10, 0x1.a01a01afd805cp-13, 0x1.a01a017bbfb99p-16, 0x1.71ddf87301a45p-19,
    0x1.27e5363565146p-22, 0x1.af5e8b7daf664p-26, 0x1.1ee88368559ddp-29};

/* 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2) for |s| <= 0.172, to 7.4e-23 */
static const double mlpk_atanh_terms[] = {
    0x1.9999999999995p-2, 0x1.2492492493061p-2, 0x1.c71c71c57b1e5p-3, 0x1.745d1834dbd92p-3,
    0x1.3b136209031bbp-3, 0x1.1120cfa4ed268p-3, 0x1.de2f5016a0fb7p-4, 0x1.eb3385a5b1e34p-4};

/* sin(r) = r - r^3 P(r^2) for |r| <= pi / 4, to 3.6e-18 */
static const double mlpk_sin_terms[] = {
    0x1.5555555555548p-3, -0x1.111111110f7d0p-7, 0x1.a01a019bfdf10p-13, -0x1.71de3567d6738p-19,
    0x1.ae5e5a94a9befp-26, -0x1.5d8fd2b70864bp-33};

/* cos(r) = 1 - r^2 / 2 + r^4 P(r^2) for |r| <= pi / 4, to 5.6e-20 */
static const double mlpk_cos_terms[] = {
    0x1.555555555554bp-5, -0x1.6c16c16c14f92p-10, 0x1.a01a019c84576p-16, -0x1.27e4f7eaca1cbp-22,
    0x1.1ee9d7b855326p-29, -0x1.8fa49bba4b178p-37};

/* atan(z) = z - z^3 P(z^2) for |z| <= tan(pi / 8), to 1.2e-18 */
static const double mlpk_atan_terms[] = {
    0x1.555555555553dp-2, -0x1.99999999958e3p-3, 0x1.24924922b0e96p-3, -0x1.c71c70e78b50bp-4,
    0x1.745cf90865e09p-4, -0x1.3b111c3281680p-4, 0x1.10ebdb528c14ap-4, -0x1.df1145186f8cep-5,
    0x1.9cdb87bcbfa7ep-5, -0x1.37eba2312382fp-5, 0x1.2599aa1ff66c9p-6};

/* erf(x) = x + x P(x^2) for |x| <= 1, to 7.3e-18 */
static const double mlpk_erf_terms[] = {
    0x1.06eba8214db68p-3, -0x1.812746b0379bdp-2, 0x1.ce2f21a040d16p-4, -0x1.b82ce311fa946p-6,
    0x1.565bccf92b4c7p-8, -0x1.c02db03ddcb21p-11, 0x1.f9a2baa99b6c7p-14, -0x1.f4ca4d79c9d9ap-17,
    0x1.b97fd44b79927p-20, -0x1.5c0729df7d6ebp-23, 0x1.d71b24b5739a4p-27, -0x1.abae8d20044f3p-31};

/* erf(x) = 1 - exp(-x^2) P((x - 2) / (x + 2)) for x from 1 to 6, to 2.4e-17 */
static const double mlpk_erfc_terms[] = {
    0x1.058671b52c78ep-2, -0x1.b57034efd3e5cp-2, 0x1.eeea7dc89b00ap-3, -0x1.437f0b6a33c78p-4,
    0x1.e94716738955ap-9, 0x1.ca95f95e5be75p-8, -0x1.bc248f036aeafp-11, -0x1.0170a527edeb8p-10,
    0x1.6912b74412534p-15, 0x1.6d147ec609663p-13, 0x1.12c2077f4111bp-15, -0x1.900e960efefd5p-17};

/* 64 zero bits, then the bits of 2 / pi after the point */
static const uint32_t mlpk_two_over_pi[] = {
    0x00000000, 0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
    0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e,
    0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
    0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d,
    0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab};

/* exp(r) = 1 + r P(r) for |r| <= 0.347, to 9.2e-8 */
static const float mlpk_vexp_terms[] = {
    0x1.fffff6p-1f, 0x1.fffdc4p-2f, 0x1.555a6cp-3f, 0x1.573a9ap-5f, 0x1.0fa818p-7f};

/* exp(r) = 1 + r P(r) for |r| <= 0.693, to 1.2e-8 */
static const float mlpk_vexp_wide_terms[] = {
    0x1.000000p+0f, 0x1.000010p-1f, 0x1.5554d6p-3f, 0x1.554886p-5f, 0x1.113032p-7f, 0x1.7200b4p-10f,
    0x1.9a09b8p-13f};

/* exp(2 r) - 1 = r P(r) for |r| <= log(2) / 4, to 1.3e-8 */
static const float mlpk_vexpm1_terms[] = {
    0x1.000000p+1f, 0x1.fffffep+0f, 0x1.5554b0p+0f, 0x1.555674p-1f, 0x1.1227bap-2f, 0x1.6bec0cp-4f};

/* log(1 + f) = f + f^2 P(f) for f from -1/4 to 1/2, to 2.8e-8 */
static const float mlpk_vlog_terms[] = {
    -0x1.000014p-1f, 0x1.5555e6p-2f, -0x1.ffdd9ep-3f, 0x1.992170p-3f, -0x1.588812p-3f, 0x1.32dec0p-3f,
    -0x1.ee45e8p-4f, 0x1.bb70e4p-5f};

/* sin(r) = r + r^3 P(r^2) for |r| <= 1.7, to 6.4e-11 */
static const float mlpk_vsin_terms[] = {
    -0x1.555556p-3f, 0x1.111108p-7f, -0x1.a0167cp-13f, 0x1.714646p-19f, -0x1.96ea3ap-26f};

/* pi in parts of 24, 24, 24 bits, to 2.1e-23 */
static const float mlpk_vpi_parts[] = {
    0x1.921fb6p+1f, -0x1.777a5cp-24f, -0x1.ee59dap-49f};

/* pi in parts of 10, 10, 10, 10, 24 bits, to 2.7e-21 */
static const float mlpk_vpi_short_parts[] = {
    0x1.920000p+1f, 0x1.fb8000p-11f, -0x1.5e0000p-22f, 0x1.0b8000p-33f, -0x1.cf72cep-44f};

/* erf(x) = x P(x^2) / Q(x^2) for x^2 <= 15, to 1.6e-8 */
static const float mlpk_verf_terms[] = {
    0x1.20dd74p+0f, 0x1.8274f6p-3f, 0x1.ae9b6cp-5f, 0x1.e55c0ep-9f, 0x1.2b3aaep-12f, 0x1.185ddcp-19f};

/* That Q */
static const float mlpk_verf_divisor[] = {
    0x1.000000p+0f, 0x1.0049dep-1f, 0x1.d0a794p-4f, 0x1.e661dcp-7f, 0x1.2dad82p-10f, 0x1.4319fcp-15f};

/* erf((i + r) / 8) = the sum of [32 n + i] r^n for |r| <= 1/2, to 7.0e-8 */
static const float mlpk_verf_pieces[] = {
    0x0.0p+0f, 0x1.1f5e1ap-3f, 0x1.1af54ep-2f, 0x1.9dd0d2p-2f, 0x1.0a7ef6p-1f, 0x1.3f196ep-1f,
    0x1.6c1c98p-1f, 0x1.91724ap-1f, 0x1.af767ap-1f, 0x1.c6dad2p-1f, 0x1.d8865ep-1f, 0x1.e5768cp-1f,
    0x1.eea556p-1f, 0x1.f4f694p-1f, 0x1.f92d08p-1f, 0x1.fbe61ep-1f, 0x1.fd9ae2p-1f, 0x1.fea422p-1f,
    0x1.ff4048p-1f, 0x1.ff9960p-1f, 0x1.ffcaa8p-1f, 0x1.ffe514p-1f, 0x1.fff2d0p-1f, 0x1.fff9bap-1f,
    0x1.fffd1ap-1f, 0x1.fffeb4p-1f, 0x1.ffff70p-1f, 0x1.ffffc4p-1f, 0x1.ffffe8p-1f, 0x1.fffff6p-1f,
    0x1.fffffcp-1f, 0x1.000000p+0f, 0x1.20dd74p-3f, 0x1.1c62f2p-3f, 0x1.0f5d10p-3f, 0x1.f5f0c6p-4f,
    0x1.c1efcap-4f, 0x1.86e96ep-4f, 0x1.492e4cp-4f, 0x1.0cab6cp-4f, 0x1.a91206p-5f, 0x1.45e9b0p-5f,
    0x1.e4654ep-6f, 0x1.5ce5aap-6f, 0x1.e72386p-7f, 0x1.499d4ap-7f, 0x1.b05520p-8f, 0x1.12ce96p-8f,
    0x1.529b5cp-9f, 0x1.9461cep-10f, 0x1.d41360p-11f, 0x1.0690e0p-11f, 0x1.1d821cp-12f, 0x1.2ce73ep-13f,
    0x1.335f08p-14f, 0x1.30515ep-15f, 0x1.24064ep-16f, 0x1.0f9b26p-17f, 0x1.e9af76p-19f, 0x1.abd9e4p-20f,
    0x1.6a52b2p-21f, 0x1.2963eep-22f, 0x1.d92b06p-24f, 0x0.0p+0f, 0x1.ccd4f4p-24f, -0x1.1c5f4ap-9f,
    -0x1.0f5c54p-8f, -0x1.787438p-8f, -0x1.c1ef9ap-8f, -0x1.e8a3b2p-8f, -0x1.edc566p-8f, -0x1.d62bfap-8f,
    -0x1.a91206p-8f, -0x1.6ea6e8p-8f, -0x1.2ebf56p-8f, -0x1.dfbbd8p-9f, -0x1.6d5ab8p-9f, -0x1.0bcfe2p-9f,
    -0x1.7a4aa8p-10f, -0x1.01a1d6p-10f, -0x1.529ba0p-11f, -0x1.ada85ap-12f, -0x1.074b3ap-12f,
    -0x1.37cc82p-13f, -0x1.64e348p-14f, -0x1.8af058p-15f, -0x1.a6a3b8p-16f, -0x1.b57638p-17f,
    -0x1.b60ae8p-18f, -0x1.a86406p-19f, -0x1.8de04ap-20f, -0x1.69019ep-21f, -0x1.3d0a1cp-22f,
    -0x1.0d843cp-23f, -0x1.bb9b6ep-25f, 0x0.0p+0f, -0x1.81b75cp-11f, -0x1.6ed1e2p-11f, -0x1.3c313ep-11f,
    -0x1.e092a8p-12f, -0x1.2be2a0p-12f, -0x1.c9287ep-14f, 0x1.b2a752p-15f, 0x1.7b45aap-13f, 0x1.1ab054p-12f,
    0x1.4c16eap-12f, 0x1.56a442p-12f, 0x1.43267cp-12f, 0x1.1c03eap-12f, 0x1.d65824p-13f, 0x1.716a8ap-13f,
    0x1.1477b0p-13f, 0x1.8b90c6p-14f, 0x1.0f2454p-14f, 0x1.64c996p-15f, 0x1.c34264p-16f, 0x1.129846p-16f,
    0x1.41d97cp-17f, 0x1.6b9336p-18f, 0x1.8c1396p-19f, 0x1.a05288p-20f, 0x1.a66922p-21f, 0x1.9ddceep-22f,
    0x1.87aefep-23f, 0x1.662c6cp-24f, 0x1.3c8c1ap-25f, 0x1.0e6fc4p-26f, 0x0.0p+0f, 0x1.cd7176p-19f,
    0x1.11b50cp-16f, 0x1.023d36p-15f, 0x1.540418p-15f, 0x1.763342p-15f, 0x1.68f20ap-15f, 0x1.346c5ep-15f,
    0x1.cc721cp-16f, 0x1.1bc80cp-16f, 0x1.ccc168p-18f, -0x1.88949ep-20f, -0x1.f110d0p-18f, -0x1.6c3e30p-17f,
    -0x1.967db0p-17f, -0x1.898ea0p-17f, -0x1.59f80cp-17f, -0x1.1a26c6p-17f, -0x1.b01a9ep-18f,
    -0x1.38fd44p-18f, -0x1.af0c54p-19f, -0x1.1b2a58p-19f, -0x1.63d69ap-20f, -0x1.ac8884p-21f,
    -0x1.ef562ep-22f, -0x1.131b46p-22f, -0x1.25f3d8p-23f, -0x1.2e61b8p-24f, -0x1.2ba9e8p-25f,
    -0x1.1e4362p-26f, -0x1.07bbd8p-27f, -0x1.d4de64p-29f, 0x0.0p+0f};

#endif
