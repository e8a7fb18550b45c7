import pytest

from yarnml.errors import ClusterError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.volumes import hdfs_client


def test_references_are_expanded_and_a_circle_of_them_ends(configured, monkeypatch):
    monkeypatch.setenv("PORT", "9000")
    config = configured({"host": " rm\n", "a": "${unknown}/${host}:${env.PORT}/${env.UNSET:-x}", "loop": "${loop}"})
    assert (config.get("a"), config.get("loop")) == ("${unknown}/rm:9000/x", "${loop}")


def test_both_resource_managers_of_a_pair_are_known(configured):
    config = configured(
        {
            "yarn.resourcemanager.ha.enabled": "true",
            "yarn.resourcemanager.ha.rm-ids": "a, b",
            "yarn.resourcemanager.hostname.a": "first",
            "yarn.resourcemanager.webapp.address.b": "second:80",
        }
    )
    assert config.resource_manager_urls == ["http://first:8088", "http://second:80"]


@pytest.mark.parametrize(
    ("settings", "url"),
    [
        ({"yarn.resourcemanager.address": "rm:8050"}, "http://rm:8088"),
        ({"yarn.resourcemanager.hostname": "rm", "yarn.resourcemanager.webapp.address": "0.0.0.0:80"}, "http://rm:80"),
        ({"yarn.resourcemanager.hostname": "rm", "yarn.http.policy": "https_only"}, "https://rm:8090"),
        ({"yarn.resourcemanager.hostname": "rm", "yarn.resourcemanager.ha.rm-ids": "a,b"}, "http://rm:8088"),
    ],
)
def test_the_resource_manager_is_found_from_what_is_enough_for_hadoop(configured, settings, url):
    assert configured(settings).resource_manager_urls == [url]


def test_a_name_node_without_a_port_has_hadoops_unless_it_is_a_name_service(configured):
    config = configured({"dfs.ha.namenodes.pair": "a,b"})
    services = [config.token_services(f"hdfs://{name}") for name in ("localhost", "localhost:9000", "pair")]
    assert services == [["localhost:8020"], ["localhost:9000"], ["ha-hdfs:pair"]]
    assert hdfs_client("hdfs://localhost", config)  # which connects only at its first call


def test_a_home_under_viewfs_is_where_the_mount_table_says(configured):
    config = configured({"fs.defaultFS": "viewfs://all", "fs.viewfs.mounttable.all.homedir": "/home"})
    assert config.home("ana") == "viewfs://all/home/ana"


def test_an_included_file_is_read_where_it_is_included(write):
    write("conf/more/a.xml", "<configuration><property><name>a</name><value>1</value></property></configuration>")
    main = '<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="more/a.xml"/></configuration>'
    assert HadoopConfig(write("conf/core-site.xml", main).parent).get("a") == "1"


def test_damaged_xml_is_named_with_its_line(write):
    with pytest.raises(ClusterError, match=r"core-site\.xml:2: is not valid XML"):
        HadoopConfig(write("core-site.xml", "<configuration>\n<property></configuration>").parent).get("any")


def test_a_final_property_is_not_overridden_by_a_later_file(write):
    for name, final in (("core", "true"), ("yarn", "false")):
        entry = f"<property><name>a</name><value>{name}</value><final>{final}</final></property>"
        path = write(f"{name}-site.xml", f"<configuration>{entry}</configuration>")
    assert HadoopConfig(path.parent).get("a") == "core"
