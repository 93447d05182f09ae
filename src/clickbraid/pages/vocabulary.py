"""What names conventionally mean in URLs. Each is a regular expression for a whole name, in any letter case."""


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _whole(pattern: str) -> str:
    return f"^(?i:{pattern})$"


_SECRET = _any_of("""
    reset forgot recover(?:y)? verify verification validate confirm(?:ation)? activate activation unsubscribe opt-?out
    invites? invitations? tokens? magic otp password passwd secrets? api[-_]?keys? unlock
""")
_BESIDE_SECRET = _any_of("""
    password pass pw e?mail account user link login token code key access auth api accept set new change subscription
""")
_SEARCH = _any_of("search(?:es)? find query suche recherche buscar busca cerca zoeken szukaj")
_USER = _any_of("users? u usernames? profiles? members? people accounts? customers? patients?")

# Path segments, by what they say about the segments that follow them.
BEFORE_SECRET = _whole(rf"(?:{_BESIDE_SECRET}[-_]?)?{_SECRET}(?:[-_]?{_BESIDE_SECRET})*(?:\.[a-z]+)?")
BEFORE_SEARCH = _whole(rf"(?:catalog|site)?{_SEARCH}(?:[-_]?results?)?(?:\.[a-z]+)?")
BEFORE_USER = rf"^(?:{_USER}|(?i:{_USER.replace('|people', '')}))(?:\.[a-z]+)?$"
BEFORE_KEY = _whole(_any_of("""
    share[ds]? downloads? dl auth oauth sso login signin sessions? sid keys? codes? links? join access claim redeem
    orders? invoices? receipts? bookings? tickets? track(?:ing)? pay(?:ments?)? checkouts? callback preview private
"""))  # fmt: skip
BEFORE_CONTENT = _whole(_any_of("""
    products? items? dp articles? posts? blog news story stories pages? watch videos? listings? category categories
    courses? recipes? jobs? wiki commits? tracks albums?
"""))  # fmt: skip
BEFORE_STEP = _whole(_any_of("steps? checkout wizard onboarding signup register"))

# Segments that name a function of the site, wherever they stand.
ROUTE = _whole(
    rf"(?:(?:{_SECRET}|{_BESIDE_SECRET}|{_SEARCH}|"
    + _any_of("""
        index default home main overview list all results? advanced page create add edit update delete view show me my
        log sign in out up logout signin signout signup register registration profile settings preferences dashboard
        orders? history address(?:es)? billing payments? methods security privacy notifications messages wishlist
        favou?rites cart checkout details subscriptions help guide manual faq about contact done sent success(?:ful)?
        complete[d]? thanks thank you error failed expired invalid request resend form feed rss2? display services? support
    """)
    + r")[-_]?){1,3}(?:\.[a-z]{2,5})?"
)

# Query parameters.
CAMPAIGN_PARAMETER = _any_of("""
    utm_[a-z0-9_]+ mtm_[a-z0-9_]+ pk_(?:campaign|source|medium|kwd) gclid gbraid wbraid dclid gad_[a-z0-9_]+ msclkid yclid ttclid twclid
    li_fat_id mc_[ce]id _hs[a-z0-9_]+ hsa_[a-z0-9_]+ mkt_tok campaign(?:_?id)? cmpid
""")
_TRACKING = _any_of("""
    [a-z0-9_]*clid igshid srsltid _[a-z0-9_]* ref ref_[a-z0-9_]* referr?er referral src source from via origin aff[a-z0-9_]* partner spm trk
    cache[a-z0-9_]* nocache cb rand[a-z0-9_]* rnd ts time(?:stamp)? ver(?:sion)? sort[a-z0-9_]* order_?by dir limit per_?page
""")
_PRIVATE_PART = _any_of("""
    token secret passw pwd session sessid e-?mail user login auth(?:$|[^o]|oriz) nonce csrf xsrf signature phone
    customer member account invoice visitor client patient address redirect return callback coupon voucher
    search query keyword suche
""")
_PRIVATE = _any_of("""
    sid cfid uid uuid u jwt otp pin pass pw key api_?key code state sig hash ticket invite order(?:_?(?:id|no|number))?
    (?:first|last|full|sur|nick)?_?name mail to tel mobile ip ssn dob zip postcode lat lon lng next continue goto url
    q s k kw qs terms? text find msg message comment error
""")
NEVER_CONTENT = _whole(rf"{CAMPAIGN_PARAMETER}|{_TRACKING}|{_PRIVATE}|.*{_PRIVATE_PART}.*")
ALWAYS_CONTENT = _whole(_any_of("id option view route controller module action page paged main_page"))
OFTEN_CONTENT = _whole(
    _any_of("""
        p t f v product products item article post page story news topic thread forum cat category tag doc video sku
        title slug section
    """)
    + "(?:[-_]?id)?"
)
