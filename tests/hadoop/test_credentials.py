import os
import pwd
import ssl
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yarnml.client.credentials import Credentials
from yarnml.hadoop import tokens
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import current_user
from yarnml.hadoop.principals import short_name
from yarnml.hadoop.truststore import trusted_certificates

TOKENS = st.builds(
    tokens.Token, st.binary(max_size=300), st.binary(), st.text(), st.text(min_size=1), st.text(min_size=1)
)


@given(st.lists(TOKENS, max_size=3))
def test_tokens_read_back_as_they_were_written(held):
    assert tokens.parse(tokens.serialise(held)) == held


@given(st.sampled_from([b"", b"HDTS\0", b"HDTS\1"]), st.binary())
def test_any_other_file_gives_tokens_or_a_value_error(start, rest):
    try:
        found = tokens.parse(start + rest)
    except ValueError:
        found = []
    assert all(isinstance(token, tokens.Token) for token in found)


def test_a_token_shows_no_secret_and_is_found_under_its_hosts_name():
    token = tokens.Token(b"who", b"secret", tokens.HDFS, "127.0.0.1:8020")
    assert "secret" not in repr(token)
    named = tokens.with_aliases([token], ["localhost:8020", "localhost:9000", "ha-hdfs:other"])
    assert [(each.service, each.password) for each in named] == [
        ("127.0.0.1:8020", b"secret"),
        ("localhost:8020", b"secret"),
    ]


@pytest.mark.parametrize(
    ("principal", "rules", "name"),
    [
        ("ana@EXAMPLE.COM", "", "ana"),
        ("ml/edge-1@EXAMPLE.COM", "DEFAULT", "ml"),
        ("Ana@CORP.COM", r"RULE:[1:$1@$0](.*@\QCORP.COM\E$)s/@\QCORP.COM\E$///L DEFAULT", "ana"),
        ("nn/host@EXAMPLE.COM", "RULE:[1:$1](nn)s/.*/wrong/\nRULE:[2:$1@$0](nn@.*)s/.*/hdfs/", "hdfs"),
    ],
)
def test_a_principal_becomes_a_name_by_the_clusters_rules(principal, rules, name):
    assert short_name(principal, rules) == name


@pytest.mark.parametrize("kind", ["JKS", "PKCS12"])
def test_the_truststore_of_hadoops_own_clients_is_trusted(write, tmp_path, kind):
    certificate, store = write("certificate.pem", Credentials.new().certificate), tmp_path / "trusted"
    options = ["-file", certificate, "-keystore", store, "-storetype", kind, "-storepass", "changeit"]
    subprocess.run(["keytool", "-importcert", "-noprompt", *options], check=True, capture_output=True)
    entries = "".join(
        f"<property><name>ssl.client.truststore.{key}</name><value>{value}</value></property>"
        for key, value in (("location", store), ("password", "changeit"))
    )
    config = HadoopConfig(write("conf/ssl-client.xml", f"<configuration>{entries}</configuration>").parent)
    assert ssl.PEM_cert_to_DER_cert(trusted_certificates(config)) == ssl.PEM_cert_to_DER_cert(certificate.read_text())


def test_without_kerberos_the_user_is_the_account_whatever_su_has_left_in_the_environment(monkeypatch):
    for name in ("USER", "LOGNAME"):
        monkeypatch.setenv(name, "somebody-else")
    assert current_user() == pwd.getpwuid(os.getuid()).pw_name
