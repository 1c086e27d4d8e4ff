"""Authentication-Results fields in each provider's layout. The values are made up."""

_SPF = "spf={spf} smtp.mailfrom=bounce@{domain}"
_DKIM = "dkim={dkim} header.d={domain}"
_DMARC = "dmarc={dmarc} header.from={domain}"

LAYOUTS = {
    "gmail": [f"mx.google.com; {_DKIM}; {_SPF}; {_DMARC}"],
    "outlook": [f"{_SPF}; {_DKIM}; {_DMARC}; compauth=none"],
    "icloud": [
        "bimi.icloud.com; bimi=none",
        "arc.icloud.com; arc=none",
        f"dmarc.icloud.com; {_DMARC}",
        f"dkim-verifier.icloud.com; {_DKIM}",
        f"spf.icloud.com; {_SPF}",
    ],
    "fastmail": [
        "mx4.messagingengine.com; x-csa=none; x-ptr=pass",
        "mx4.messagingengine.com; bimi=skipped",
        "mx4.messagingengine.com; arc=none",
        f"mx4.messagingengine.com; {_DKIM}; {_DMARC}; iprev=pass; {_SPF}",
    ],
    "proton": [f"mailin008.protonmail.ch; {check}" for check in (_SPF, "arc=none", _DMARC, _DKIM)],
}


def results(provider, domain="example.org", spf="pass", dkim="pass", dmarc="pass"):
    """Return the header lines that a provider writes, with other fields between them."""
    lines = [f"Authentication-Results: {field}\nX-Checked: yes\n" for field in LAYOUTS[provider]]
    return "".join(lines).format(domain=domain, spf=spf, dkim=dkim, dmarc=dmarc).encode()
