import polars as pl


def frame(*sessions):
    """Sessions written as "A B<A C": each view's page, and after `<` its referrer."""
    rows = [
        (number, f"/{page}", f"/{source}" if source.isupper() else source or None)
        for number, session in enumerate(sessions)
        for page, _, source in (view.partition("<") for view in session.split())
    ]
    views = pl.DataFrame(rows, {"session": pl.Int64, "page": pl.String, "referrer": pl.String}, orient="row")
    return views if "<" in "".join(sessions) else views.drop("referrer")


def strands_of(views, column="strand"):
    return ["".join(map(str, found)) for found in views.group_by("session", maintain_order=True).agg(column)[column]]
