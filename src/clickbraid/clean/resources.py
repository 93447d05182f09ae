"""What a URL is, by its look: a page, a download, or something that no reader opens."""

import polars as pl

SUFFIX = r"\.([a-z0-9]{1,11})(?:;[^/]*)?$"
ASSET_SUFFIXES = (
    *("css", "js", "mjs", "map", "wasm", "swf", "class", "htc", "axd", "xsl", "webmanifest"),
    *("png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "bmp", "ico", "cur"),
    *("woff", "woff2", "ttf", "otf", "eot", "m3u8", "mpd", "m4s", "ts", "vtt", "webm", "pbf", "mvt"),
)
DATA_SUFFIXES = ("json", "jsonl", "geojson", "xml", "rdf", "dtd", "xsd", "yml", "yaml", "log", "sql", "ini", "ics")
DOWNLOAD_SUFFIXES = (
    *("pdf", "epub", "ps", "doc", "docx", "xls", "xlsx", "ppt", "pptx", "csv", "mp3", "m4a", "ogg", "wav", "mp4"),
    *("mov", "avi", "zip", "gz", "tgz", "bz2", "xz", "7z", "rar", "tar", "jar", "exe", "msi", "dmg", "pkg", "deb"),
    *("rpm", "apk", "iso", "whl"),
)
ASSET_PATH = r"^/(?:_next/(?:image|static)|_image|cdn-cgi|_vercel|_ipx)(?:/|$)|/load\.php$|captcha"
FEED_PATH = r"(?:^|/)(?:feed|rss|atom)(?:/(?:atom|rss2?|rdf))?(?:/|\.xml|\.php|\.aspx)?$|\.(?:rss|atom)$"
SITE_FILE_PATH = (
    r"/(?:robots|ads|app-ads|humans|security|llms)\.txt|sitemap[^/]*\.xml|^/\.well-known/|apple-app-site-association"
    r"|^/(?:healthz|livez|readyz|health-?check|server-status|nginx_status)/?$"
)
BACK_OFFICE_PATH = (
    r"/(?:wp-admin|administrator|phpmyadmin|typo3|umbraco)(?:/|$)|^/(?:admin|ghost|bitrix/admin)(?:/|\.php|$)"
    r"|wp-(?:login|signup|cron|config)|xmlrpc|/trackback/?$|/\.(?:env|git|svn|aws|ssh|ht)"
)
API_PATH = r"wp-json|graphql|ajax|/(?:socket\.io|sockjs|signalr|_next/data|autocomplete|heartbeat|beacon)(?:/|$)|\.asmx"
MAYBE_API_PATH = r"^(?:/\w+)?/api/v\d|^/api(?:/|$)"
FEED_QUERY = r"(?:^|&)(?:feed=(?:rss|atom|rdf|comments)|\w+=(?:feed|rss|rss2|rss20|atom)(?:&|$))"
API_QUERY = r"(?:^|&)(?:(?:_rsc|_data|rest_route|[\w-]*ajax|jsonp)=|callback=json|callback=jquery|\w+=json(?:&|$))"
PREFETCH = "prefetch|prerender|preview"
ASSET_TYPE = r"^(?:image/|font/|text/css)|javascript"
PAGE_DESTINATIONS = ("document", "frame")


def describe_paths(paths: pl.Series) -> pl.DataFrame:
    """For each path, a Boolean column for each thing that it may be."""
    path, suffix = pl.col("path"), pl.col("suffix")
    lowered = paths.str.to_lowercase().to_frame("path").with_columns(suffix=path.str.extract(SUFFIX).fill_null(""))
    return lowered.select(
        asset=suffix.is_in(ASSET_SUFFIXES) | path.str.contains(ASSET_PATH),
        feed=path.str.contains(FEED_PATH),
        site_file=path.str.contains(SITE_FILE_PATH),
        robots_txt=path == "/robots.txt",
        back_office=path.str.contains(BACK_OFFICE_PATH),
        api=path.str.contains(API_PATH),
        maybe_api=path.str.contains(MAYBE_API_PATH) & ~suffix.str.contains("htm"),
        data=suffix.is_in(DATA_SUFFIXES),
        download=suffix.is_in(DOWNLOAD_SUFFIXES),
    )
