import support_table


def test_the_page_is_what_the_data_gives():
    assert (support_table.REPOSITORY / "docs/support.md").read_text() == support_table.page()
