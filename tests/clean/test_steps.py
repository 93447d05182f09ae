from tests.sessions.builders import PAGES, SEARCH, address, crowd, hit, reasons_of, run


def test_a_redirect_chain_is_one_view():
    found = run([hit(0, "/old", SEARCH, status=301), hit(0, "/older", SEARCH, status=302), hit(1, "/new", SEARCH)])
    assert found.reasons == ["redirect", "redirect", None]
    assert found.views["source"].to_list() == ["search"]


def test_a_form_is_a_step_that_leads_to_its_result():
    hits = [hit(0, "/basket"), hit(30, "/pay", "/basket", method="POST", status=303), hit(31, "/thanks", "/basket")]
    assert run(hits).views.select("page", "referrer").rows() == [
        ("/basket", None),
        ("/pay", "/basket"),
        ("/thanks", "/pay"),
    ]


def test_a_form_that_lands_on_its_own_page_is_one_view():
    hits = [
        hit(0, "/seeds"),
        hit(40, "/add", "/seeds", method="POST", status=307),
        hit(40, "/basket/add", "/seeds", method="POST", status=303),
        hit(41, "/basket", "/seeds"),
    ]
    assert run(hits).paths() == [["/seeds", "/basket"]]


def test_a_download_in_parts_is_one_view_until_it_is_begun_again():
    parts = [hit(second, "/film", status=206) for second in (1, 1, 50, 9000)]
    hits = [hit(0, "/film"), *parts, hit(20, "/seeds"), hit(60, "/film", status=206, ip="192.0.2.2")]
    assert run(hits).reasons == [None, *["repeated download"] * 3, None, None, None]


def test_a_reload_is_a_view():
    assert run([hit(0, "/"), hit(0, "/"), hit(40, "/")]).paths() == [["/", "/", "/"]]


def test_a_prefetch_counts_once_it_is_opened():
    hits = [hit(0, "/"), hit(1, "/tools", "/", purpose="prefetch"), hit(1, "/seeds", "/", purpose="prefetch;prerender")]
    assert run([*hits, hit(50, "/sage", "/seeds")]).reasons == [None, "prefetch", None, None]


def test_unmarked_prefetches_come_in_a_burst():
    hits = [hit(0, "/"), *(hit(1, page, "/") for page in PAGES[1:5]), hit(50, "/sage", "/seeds")]
    assert run(hits).paths() == [["/", "/seeds", "/sage"]]


def test_polling_does_not_keep_a_session_open():
    polls = [hit(600 * tick, "/unread", "/") for tick in range(1, 12)]
    found = run([hit(0, "/"), *polls, hit(7000, "/seeds", "/")])
    assert found.reasons.count("polling") == 10
    assert found.paths()[-1] == ["/seeds"]


def visits_with(extra):
    """Each person sees three pages, and `extra` gives what follows the first."""
    hits = []
    for person, page in enumerate(PAGES):
        lines = [hit(0, page, SEARCH), extra(page), hit(40, "/more", page), hit(55, "/end", "/more")]
        hits += [line | {"ip": address(person)} for line in lines]
    return run(hits)


def test_what_pages_fetch_by_themselves_is_learned():
    found = visits_with(lambda page: hit(1, f"/widget/{len(page)}?for={page}", page))
    assert found.rules.norms.calls.endpoints == ("/widget/0?for=",)
    assert found.reasons == [None, "loaded by a page", None, None] * len(PAGES)


def test_a_page_that_asks_for_itself_again_is_learned():
    found = visits_with(lambda page: hit(6, f"{page}?related=1", page))
    assert found.reasons == [None, "loaded by a page", None, None] * len(PAGES)


def test_a_page_that_people_click_to_is_no_call():
    assert set(visits_with(lambda page: hit(9, "/widget", page)).reasons) == {None}


def test_times_that_are_all_close_show_no_calls():
    steps = [(0, "/", SEARCH), (1, "/seeds", "/"), (2, "/thanks", "/seeds")]
    assert reasons_of([hit(*step, ip=address(person)) for person in range(9) for step in steps]) == {None}


def test_a_site_that_documents_an_api_keeps_those_pages():
    reader = [hit(0, "/api/seeds", "/"), hit(30, "/api/tools", "/api/seeds")]
    assert reasons_of(reader, crowd(3)) == {None}
    assert reasons_of([hit(0, "/api/seeds", "/"), hit(30, "/api/tools", "/")], crowd(3)) == {"API call"}
