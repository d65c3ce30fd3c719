"""Finding keys that have no name: by a vendor's prefix, or as a random word in a telling line."""

import re
import string
from collections.abc import Iterator

from hi_codex.masking.assignments import Span
from hi_codex.masking.values import looks_generated

# No name begins like these, so whatever generated text follows is the key.
_PREFIXES = {
    "1Password": "ops_eyJ",
    "Adobe": "p8e-",
    "Amazon Bedrock": "bedrock-api-key-",
    "Atlassian": "AT[AC]TT3|ATBB",
    "Axiom": "xa[ap]t-",
    "Brevo": "xkeysib-|xsmtpsib-",
    "Buildkite": "bk(?:ua|aa|ct)_",
    "CircleCI": "CCIP(?:AT|RJ)_",
    "Clojars": "CLOJARS_",
    "Cloudflare": "eyJhIjoi",
    "Contentful": "CFPAT-",
    "DigitalOcean": "do[opr]_v1_",
    "Docker": "dckr_[op]at_",
    "Doppler": r"dp\.(?:pt|st|ct|sa|scim|audit)\.",
    "Duffel, Shippo": "(?:duffel|shippo)_(?:live|test)_",
    "Dynatrace": r"dt0[cs]\d\d\.",
    "Figma": "fig[dur]_",
    "Flutterwave": "FLWSECK(?:_TEST)?-",
    "Fly.io": "fo1_|fm1[ar]_|fm2_",
    "Frame.io": "fio-u-",
    "GitLab": "gl(?:rt|dt|ft|cbt|ptt|oas|imt|soat|ffct|agent)-|GR1348941",
    "Google": "GOCSPX-",
    "Grafana": "glsa_|glc_|eyJrIjoi",
    "Heroku": "HRKU-",
    "HubSpot": r"pat-(?:na|eu)\d-",
    "Hugging Face": "api_org_",
    "LangSmith": "lsv2_(?:pt|sk)_",
    "Linear": "lin_(?:api|oauth)_",
    "Mapbox": r"sk\.eyJ",
    "Netlify": "nf[pcoub]_",
    "New Relic": "NR(?:AK|AA|II|IQ|RA)-",
    "Notion": "ntn_",
    "NVIDIA": "nvapi-",
    "OpenShift": "sha256~",
    "Paddle": "pdl_(?:live|sdbx)_apikey_",
    "Perplexity": "pplx-",
    "Pinecone": "pcsk_",
    "PlanetScale": "pscale_(?:tkn|pw|oauth)_",
    "Postman": "PMAK-",
    "Prefect": "pn[ub]_",
    "ReadMe": "rdme_",
    "RubyGems": "rubygems_",
    "Sentry": "sntry[su]_",
    "Shopify": "shp(?:at|ca|pa|ss)_",
    "Sonar": "sq[apu]_",
    "Sourcegraph": "sgp_",
    "Square": "sq0(?:atp|csp)-",
    "Stripe": "[sr]k_prod_",
    "Supabase": "sbp_|sb_secret_",
    "Tailscale": "tskey-",
    "Tavily": "tvly-",
    "Typeform": "tfp_",
    "Vault": r"hv[br]\.",
}
# These could begin a name or an id too, so the rest must have the vendor's form.
_FORMS = {
    "Airtable": r"pat[^\W_]{14}\.[0-9a-f]{64}",
    "Alibaba Cloud": r"LTAI[^\W_]{20}\b",
    "Amazon Bedrock": r"ABSK[\w+/]{100}",
    "Artifactory": r"AKCp[^\W_]{69}|cmVmd[^\W_]{59}",
    "Azure": r"[\w~.]{3}\dQ~[\w~.-]{31}",
    "Cerebras": r"csk-[^\W_]{48}",
    "Cloudflare": r"v1\.0-[0-9a-f]{24}-[0-9a-f]{64}",
    "crates.io": r"cio[^\W_]{32}\b",
    "Databricks": "dapi[0-9a-f]{32}",
    "Discord": r"[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27}",
    "Dropbox": r"sl\.(?:u\.)?[\w-]{100}",
    "EasyPost": r"EZ[AT]K[^\W_]{54}",
    "Firecrawl": r"fc-[0-9a-f]{32}\b",
    "Fireworks": r"fw_[^\W_]{24}",
    "Google": r"1//0[\w-]{60}",
    "Jina": r"jina_[\w-]{60}",
    "LaunchDarkly": r"(?:sdk|api)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "Mailchimp": r"[0-9a-f]{32}-us\d",
    "Mailgun": r"(?<![\w-])key-[0-9a-f]{32}\b",
    "Meta, Square": r"EAA[A-Z][\w-]{60}",
    "Neon": r"napi_[^\W_]{60}",
    "Notion": r"secret_[^\W_]{43}",
    "NuGet": r"oy2[a-z0-9]{43}\b",
    "PostHog": r"phx_[^\W_]{40}",
    "Pulumi": "pul-[0-9a-f]{40}",
    "Render": r"rnd_[^\W_]{24}",
    "Replicate": r"r8_[^\W_]{37}",
    "Resend": r"re_[^\W_]{8}_[^\W_]{24}",
    "Terraform": r"[^\W_]{14}\.atlasv1\.",
    "Twilio": r"SK[0-9a-f]{32}\b",
    "xAI": r"xai-[^\W_]{60}",
}
# These are distinct enough to be keys even in the middle of a word. Each has a hint in lower case.
_ANYWHERE = (
    ("k_", r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|gsk_[A-Za-z0-9]{40,}"),
    ("gh", r"gh[pousr]_[A-Za-z0-9]{20,}"),
    ("github_pat_", r"github_pat_\w{20,}"),
    ("glpat-", r"glpat-[\w.-]{20,}"),
    ("aiza", r"AIza[\w-]{35,}"),
    ("ya29.", r"ya29\.[\w.-]{20,}"),
    ("npm_", r"npm_[A-Za-z0-9]{36,}"),
    ("pypi-", r"pypi-Ag[\w-]{40,}"),
    ("hf_", r"hf_[A-Za-z0-9]{30,}"),
    ("sg.", r"SG\.[\w-]{22}\.[\w-]{43,}"),
    ("hvs.", r"hvs\.[\w-]{24,}"),
    ("age-secret-key-", r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
)
_WORD_START = r"(?:(?<![A-Za-z0-9+])|(?<=\\[nrt])|(?<=\dm))"  # or after `\n` or a colour code
_KEY = (
    rf"{_WORD_START}(?:(?:{'|'.join(_PREFIXES.values())})(?=([\w.~+/=-]{{20,64}}))"
    rf"|{'|'.join(_FORMS.values())})"
)
# A random word is a key if the same sentence speaks of credentials or of a refusal. No bracket may
# lie between the two, or masking a text again would find more.
_RANDOM_WORD = (
    r"(?:(?<![\w/+.~-])|(?<=/v\d/)|(?<=\\[nrt])|(?<=\\u....))((?:[a-z][a-z0-9]{0,9}+[_-]){1,3}|[a-z]{1,4}\.|)"
    r"([A-Za-z0-9]{20,}+)(?:[_-][\w-]*+)?+=*+(?![/+]|\.\w)"
)
_CUE = (
    r"(?i)key|secret|token|passw|credential|auth(?!or\b)|hmac|\b40[13]\b|forbidden|denied|refused"
    r"|rejected|revoked|expired|invalid(?! (?:read|write))|-api: "
)
# Commits and digests are hexadecimal too, so the sentence must call such a word a credential.
_CREDENTIAL = r"(?:token|secret|(?:api|access|license|bad|invalid)[ _-]?key)"
_BEFORE_HEX = (
    rf"(?i)(?:(?<![\w-]){_CREDENTIAL}"
    r"(?: (?:to be|provided|given|used|supplied|received|for(?: \w+){1,3}:))?"
    r"|\b(?:the|your|my) key is|(?:unauthori[sz]ed|forbidden|\b40[13]\b).*\bkey)[ :=(]*+\\?[\"'`]?$"
)
_AFTER_HEX = rf"(?i)\\?[\"'`]? (?:is|as) (?:(?:not|an?|the|your|valid|invalid) )+{_CREDENTIAL}\b"
_NO_KEY = (
    r"(?:req|resp|msg|call|toolu|chatcmpl|thread|asst|run|file|org|proj|user|acct|cus|sub|evt|pi|ch"
    r"|re|pm|in|price|prod|txn|dpl|pk|rs|fc|cs|sha\d+|nonce)[_-]|[a-z]{2,5}_\d[^\W_]{23}$"
)
_OF_NO_KEY = (
    r"(?i:\b\w{0,2}id|[_-]id|sha\d*|hash|digest|nonce|request|trace|cursor|etag)\W*$|Id\W*$"
    r"|(?i:public|publishable|fingerprint|page_?token|continuation|idempotency|socket|cache|ssh-)"
)
_SENTENCE_END = r"[\n\[\]{}]|\\n|\",\s?\"\w+\":"
_NEAR = 60  # characters
_IN_KEY = (string.ascii_letters + string.digits + "_.~+/=-").encode()
_AS_RUNS = bytes(ord("x" if byte in _IN_KEY else " ") for byte in range(256))
_SHORTEST = b"x" * 24
_PLAIN_RUN = r"[a-z_./-]++|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a name, a path or a UUID
_SEARCHED = 400  # characters of a run; a longer one is encoded data


def vendor_keys(text: str) -> Iterator[Span]:
    if not (runs := list(_long_runs(text))):
        return
    lowered = " ".join(text[start:end] for start, end in runs).lower()
    for hint, pattern in _ANYWHERE:
        if hint in lowered:
            yield from (found.span() for found in re.finditer(pattern, text, re.ASCII))
    is_plain = re.compile(_PLAIN_RUN).fullmatch
    if not (runs := [run for run in runs if not is_plain(text, *run)]):
        return  # a path in a goal need not wait for the long pattern to be compiled
    keys_in = re.compile(_KEY, re.ASCII).finditer
    words_in = re.compile(_RANDOM_WORD, re.ASCII).finditer
    for start, end in runs:
        for found in keys_in(text, start, min(end, start + _SEARCHED)):
            if _is_generated(found[1] or found[0]):
                yield found.start(), start + len(text[start:end].rstrip("."))
                break
        if end - start < _SEARCHED:
            words = words_in(text, start, end)
            yield from (word.span() for word in words if _is_mentioned_key(text, word))


def _long_runs(text: str) -> Iterator[Span]:
    """Yield the stretches that could hold a key, far faster than a pattern would find them."""
    marks, end = text.encode("ascii", "replace").translate(_AS_RUNS) + b" ", 0
    while (start := marks.find(_SHORTEST, end)) >= 0:
        end = marks.index(b" ", start)
        # The `n` of `\n` is no part of a key, and to mask it would make JSON invalid.
        escape = re.compile(r"(?<=\\)(?:[nrt]|u[0-9a-f]{4})").match(text, start)
        yield escape.end() if escape else start, end


def _is_mentioned_key(text: str, word: re.Match[str]) -> bool:
    prefix, body = word.groups()
    is_marked_hex = prefix.endswith(("_", ".")) and len(body) >= 40 and body.islower()
    is_hex = re.fullmatch(r"[0-9a-f]{32,}", word[0]) is not None
    if len(prefix + body) < len(_SHORTEST):
        return False
    if re.match(_NO_KEY, word[0]) or not (is_hex or is_marked_hex or _is_random(body)):
        return False
    if prefix.endswith("_") and 32 <= len(body) <= 128 and not body.islower():
        return True  # the form that most vendors have adopted, and longer than an id
    start, end = word.span()
    before = re.split(_SENTENCE_END, text[max(start - _NEAR, 0) : start])[-1]
    after = re.split(_SENTENCE_END, text[end : end + _NEAR])[0]
    if is_hex:
        has_cue = re.search(_BEFORE_HEX, before) or re.match(_AFTER_HEX, after)
    else:
        has_cue = re.search(_CUE, f"{before} {prefix} {after}")
    return bool(has_cue) and not re.search(_OF_NO_KEY, before)


def _is_random(word: str) -> bool:
    """Tell a random word from a long name, a digest in hexadecimal, and an id in capitals."""
    if word.isupper() or re.fullmatch(r"(?:0x|[A-Z]{2})?[0-9a-fA-F]+", word):
        return False
    if word.islower():
        return len(word) >= 32 and len(re.findall(r"\d+", word)) >= 3
    in_syllables = sum(map(len, re.findall(r"[a-z]{3,}", word)))
    return in_syllables * 2 < len(word) and looks_generated(word)


def _is_generated(body: str) -> bool:
    return looks_generated(body) or re.search(r"[A-Z]{16}", body.replace("X", " ")) is not None
