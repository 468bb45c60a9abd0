"""A certificate authority of a test's own."""

import trustme


def write_certificates(folder, *hosts):
    """The files of the authority, and of a certificate and key for 127.0.0.1 and the hosts."""
    authority, paths = trustme.CA(), [folder / name for name in ("ca.pem", "cert.pem", "key.pem")]
    issued = authority.issue_cert("127.0.0.1", *hosts)
    for blob, path in zip((authority.cert_pem, issued.cert_chain_pems[0], issued.private_key_pem), paths, strict=True):
        blob.write_to_path(path)
    return paths
