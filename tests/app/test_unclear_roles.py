from playwright.sync_api import expect

from fermpilot.recipe.study_file import read_study


def test_a_sheet_with_an_unclear_column_gives_no_answer_until_its_roles_are_checked(app, page):
    def ready():
        page.wait_for_function("window.did_handshake === true")

    rows = "".join(f"{a},{day},{a + day**2}\n" for a in (1, 2, 4) for day in (3, 5, 7))
    page.goto(app.at("recipe"))
    ready()
    with page.expect_navigation():
        page.locator("input[type=file]").set_input_files(
            {"name": "unclear.csv", "mimeType": "text/csv", "buffer": f"a,day,y\n{rows}".encode()}
        )
    expect(page.locator(".problem")).to_contain_text("day may be no factor")
    roles = page.url
    page.goto(f"{app.at('recipe')}&name=unclear&tab=results")
    expect(page.locator(".problem")).to_contain_text("Check the roles")

    page.goto(roles)
    ready()
    page.get_by_label("day", exact=True).click()
    page.get_by_role("option", name="block").click()
    expect(page.get_by_text("a shift between these")).to_be_visible()
    page.get_by_role("button", name="The roles below are right").click()
    expect(page.locator(".problem")).to_have_count(0)
    folder = app.folder / "recipe" / "unclear"
    assert read_study(folder / "study.toml").space.names == ["a"]
    assert not (folder / "unclear-roles.txt").exists()
